-- name: create_login
with expired as (delete from onceward.console_sessions where expires_at <= onceward.now())
insert into onceward.console_sessions values ($1, $2, $3, onceward.now() + $4::interval)

-- name: login
select key_name, seal from onceward.console_sessions where digest = $1 and expires_at > onceward.now()

-- name: end_login
delete from onceward.console_sessions where digest = $1

-- name: begin_by_index
-- Leaves the planner no choice but the index that gives each bounded scan its order.
begin read only;
set local enable_seqscan = off; set local enable_bitmapscan = off; set local jit = off;
set local enable_hashjoin = off; set local enable_mergejoin = off

-- name: throughput
-- Counts up to $3 executions in each period. Past that, the ids of their first events say how far the sample reaches.
-- `kept` are those of the sample whose workflow is not deleted.
select sample.count, sample.kept, case when sample.count = $3 then (
    select array_agg(e.id order by place) from unnest(array[
        (select id from onceward.executions where created_at >= start order by created_at limit 1),
        (select id from onceward.executions where created_at >= sample.reach order by created_at limit 1),
        (select id from onceward.executions where created_at < start + $2::interval order by created_at desc limit 1)
    ]) with ordinality marks (execution, place)
    join onceward.events e on e.stream = 'execution:' || execution and e.seq = 1
) end as marks
from unnest($1::timestamptz[]) start,
lateral (
    select count(*), max(created_at) as reach,
           count(*) filter (where workflow_id <> all (array(select id from onceward.workflows where deleted_at is not null))) as kept
    from (
        select created_at, workflow_id from onceward.executions
        where created_at >= start and created_at < start + $2::interval order by created_at limit $3
    ) first
) sample
order by start

-- name: still_queued
-- For each period from $1 to $2, up to $4 executions that were created in it and have not started. $3 is every mode.
select (
    select count(*) from (
        select from unnest($3::text[]) m (mode),
        lateral (
            select from onceward.executions x
            where x.standing = any (array['new']) and x.mode = m.mode and created_at >= start and created_at < stop
            order by x.standing, created_at limit $4
        ) range
        limit $4
    ) counted
) as count
from unnest($1::timestamptz[], $2::timestamptz[]) periods (start, stop)
order by start

-- name: started_later
-- Of the $2 executions before each moment, those that were queued then and have started since.
select (
    select count(*) filter (where started_at > moment) from (
        select started_at from onceward.executions where created_at < moment order by created_at desc limit $2
    ) newest
) as count
from unnest($1::timestamptz[]) moment
order by moment

-- name: lateness
-- The worst of the last $4 scheduled executions of each period. A regular run is due after its jitter.
-- The wait for a first worker counts, and the time at a gate before it does not.
select (
    select max(extract(epoch from run.at + coalesce(x.started_at - queued.at, '0') - coalesce(
        (select task_due from onceward.events where stream = run.stream and seq = 1 and run.stream !~ ':late-'),
        (run.facts ->> 'instant')::timestamptz
    )))::float8
    from (
        select range.* from unnest($3::text[]) s (standing),
        lateral (
            select id, schedule_id, created_at, coalesce(started_at, stopped_at, onceward.now()) as started_at
            from onceward.executions x
            where x.standing = any (array[s.standing]) and x.mode = 'trigger'
              and created_at >= start and created_at < start + $2::interval
            order by x.standing desc, created_at desc limit $4
        ) range
        where schedule_id is not null
        order by created_at desc limit $4
    ) x
    join onceward.events created on created.stream = 'execution:' || x.id and created.seq = 1,
    lateral (
        select * from (
            select at, stream, facts from onceward.events e
            where e.type = any (array['run.started']) and e.schedule_id = x.schedule_id and e.id > created.id
            order by e.type, e.id limit $4
        ) near
        where facts ->> 'started' = created.stream limit 1
    ) run
    left join lateral (
        select at from (select at, seq, task_state from onceward.events e where e.stream = created.stream order by seq limit 8) early
        where task_state = 'waiting' and at <= x.started_at order by seq limit 1
    ) queued on true
    where run.stream !~ ':(backfill|manual)-'
) as seconds
from unnest($1::timestamptz[]) start
order by start

-- name: runs
-- The $4 outcomes of each schedule with the latest instants, before the instant $2 and the event $3.
select asked.id as schedule_id, run.*, x.id as execution_id, onceward.outcome_of(x.id, x.status) as status,
       case when run.type = 'run.missed' then onceward.made_up(asked.id, run.facts) end as made_up
from unnest($1::text[]) asked (id),
lateral (
    select range.* from (values (false), (true)) spans (is_span),
    lateral (
        select id, type, stream, at, facts, coalesce(facts ->> 'instant', facts ->> 'to') collate "C" as instant
        from onceward.events e
        where type in ('run.started', 'run.duplicate', 'run.missed') and e.schedule_id = asked.id
          and coalesce(facts -> 'count' > '1', false) = spans.is_span
          and coalesce(facts ->> 'instant', facts ->> 'to') collate "C" <= $2
          and (coalesce(facts ->> 'instant', facts ->> 'to') <> $2 or e.id < $3) and type || '' <> 'run.duplicate'
        order by instant desc, e.id desc limit $4
    ) range
    order by instant desc, id desc limit $4
) run
left join onceward.executions x on x.id = onceward.execution_of(run.facts ->> 'started')
order by run.instant desc, run.id desc

-- name: made_up
select onceward.made_up(schedule_id, facts) from unnest($1::bigint[]) with ordinality asked (id, place)
left join onceward.events using (id) order by place

-- name: outcomes
select id, workflow_id, onceward.outcome_of(id, status) as outcome, mode = 'retry' and onceward.is_fork(id) as is_fork,
       (select facts ->> 'retry_of' from onceward.events where stream = 'execution:' || x.id and seq = 1) as retry_of
from onceward.executions x where id = any ($1::bigint[])

-- name: open_failures
-- Of up to $2 errors and timeouts since $1.
select count(*) as failed, count(*) filter (where onceward.is_open_failure(id, status)) as open from (
    select id, status from onceward.stopped_between($1, 'infinity')
    where (status = 'error' or status = 'canceled' and onceward.timed_out(id))
      and workflow_id <> all (array(select id from onceward.workflows where deleted_at is not null))
    limit $2
) failures

-- name: workflows
select id, name, published_version_id is not null as published, archived_at, updated_at,
       exists (select from onceward.gates where name = 'workflow:' || w.id and paused) as paused
from onceward.workflows w
where deleted_at is null and id < '~' and strpos(lower(name), lower($1)) > 0 and ($4::text[] is null or id = any ($4))
order by lower(name), id
offset $2 limit $3

-- name: recent_of_workflows
-- The last $4 executions of each. $2 is every standing, and $3 every mode.
select asked.id as workflow_id, x.id, onceward.outcome_of(x.id, x.status) as status, x.created_at from unnest($1::text[]) asked (id),
lateral (
    select range.* from unnest($2::text[]) s (standing), unnest($3::text[]) m (mode),
    lateral (
        select id, status, created_at from onceward.executions x
        where x.workflow_id = any (array[asked.id]) and x.standing = s.standing and x.mode = m.mode
        order by x.workflow_id desc, created_at desc, id desc limit $4
    ) range
    order by created_at desc, id desc limit $4
) x
order by created_at, x.id

-- name: outline
-- The events from $2 to $3 of a stream, without their data.
select id, stream, seq, type, version, at, instance, epoch, dedup_key, subject, schedule_id, task_state, task_due,
       facts, '{}' as data
from onceward.events where stream = $1 and seq between $2 and $3 order by seq

-- name: stretch
select * from onceward.events where stream = $1 and seq between $2 and $3 order by seq

-- name: stream_length
select coalesce(max(seq), 0) from onceward.events where stream = $1

-- name: node_states
-- Each node's last event and number of runs, among the first $3 and the last $3 of a stream's $2 events.
select distinct on (node) node, seq, type, count(*) filter (where type = any ($4::text[])) over (partition by node) as runs,
       max(seq) filter (where went_on) over (partition by node) as went_on_at
from (
    select facts ->> 'node' as node, seq, type, facts ? 'went_on' as went_on from onceward.events where stream = $1 and seq <= $3
    union all
    select facts ->> 'node', seq, type, facts ? 'went_on' from onceward.events where stream = $1 and seq > greatest($3, $2::integer - $3)
) ends
where node is not null
order by node, seq desc

-- name: run_at
-- The node that the event $2 is about, and how many of its runs had ended before.
select facts ->> 'node' as node, (
    select count(*) from onceward.events earlier
    where earlier.stream = $1 and earlier.seq < $2 and type = any ($3::text[]) and facts -> 'node' = e.facts -> 'node'
) as run
from onceward.events e where stream = $1 and seq = $2 and facts ? 'node'

-- name: workflow_choices
select id, name from onceward.workflows where deleted_at is null and ($2::text[] is null or id = any ($2))
order by lower(name), id limit $1

-- name: first_sent_at
select seq from onceward.events
where stream = $1 and seq < $2 and type || '' = 'call.started' and facts ->> 'key' = $3
order by seq desc limit 1

-- name: dead_triggers
select stream from onceward.tasks where kind = 'trigger' and state = 'dead' order by stream limit $1

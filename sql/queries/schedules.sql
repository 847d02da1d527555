-- name: lock_due
select * from onceward.schedules
where plan_at <= onceward.now() and id not in (select unnest($2::text[]))
order by plan_at
limit $1
for update skip locked

-- name: with_siblings
-- Siblings are the other rules of the same owner.
select * from onceward.schedules
where id = any ($1::text[] || array(
    select sibling.id
    from onceward.schedules given,
    lateral (select id from onceward.schedules where subject = given.subject and owner = given.owner offset 0) sibling
    where given.id = any ($1) and given.owner is not null
))

-- name: lock_unless_held
select * from onceward.schedules where id = any ($1::text[]) order by id for update skip locked

-- name: lock_owned
select * from onceward.schedules where subject = $1 and owner is not null order by id for update

-- name: lock_by_keys
select * from onceward.schedules where id = any ($1::text[]) or name = any ($1) order by id for update

-- name: by_names
select * from onceward.schedules where name = any ($1::text[])

-- name: insert_if_absent
-- Sorted, so that two batches with names in common cannot deadlock.
insert into onceward.schedules
select * from unnest($1::onceward.schedules[]) order by name
on conflict (name) do nothing
returning id

-- name: redefine
update onceward.schedules s
set (name, subject, recurrence, target, misfire, grace_seconds, catch_up_limit, overlap, jitter_seconds, start_at, end_at)
  = (n.name, n.subject, n.recurrence, n.target, n.misfire, n.grace_seconds, n.catch_up_limit, n.overlap,
     n.jitter_seconds, n.start_at, n.end_at)
from (select ($1::onceward.schedules).*) n
where s.id = n.id

-- name: advance
update onceward.schedules s
set (revision, origin, next_at, plan_at, paused, problem, quarantined_at, finished_at)
  = (n.revision, n.origin, n.next_at, n.plan_at, n.paused, n.problem, n.quarantined_at, n.finished_at)
from unnest($2::onceward.schedules[]) n
where s.id = any ($1::text[]) and s.id = n.id

-- name: delete
delete from onceward.schedules where id = any ($1::text[])

-- name: stream_lengths
select stream, (select coalesce(max(seq), 0) from onceward.events e where e.stream = streams.stream) as seq
from unnest($1::text[]) streams (stream)

-- name: pending_runs
select stream from onceward.tasks where kind = 'run' and schedule_id = any ($1::text[])

-- name: lock_pending_runs
select stream from onceward.tasks where kind = 'run' and schedule_id = any ($1::text[]) order by stream for update

-- name: lock_runs_unless_held
select stream from onceward.tasks where kind = 'run' and schedule_id = any ($1::text[]) order by stream for update skip locked

-- name: lock_orphans
-- Those of a trigger whose workflow is not published, and those of any kind whose workflow is deleted.
select * from onceward.schedules
where quarantined_at is null and id = any (array(
    select s.id from onceward.schedules s
    where s.owner is not null and s.quarantined_at is null
      and not exists (select from onceward.workflows w where w.id = s.subject and w.published_version_id is not null)
    union all
    select s.id
    from onceward.workflows w,
    lateral (select id from onceward.schedules where subject = w.id and quarantined_at is null limit $1) s
    where w.deleted_at is not null
    limit $1
))
for update skip locked

-- name: lock_reowned
select s.* from onceward.schedules s
join onceward.workflows w on w.id = s.subject
where s.quarantined_at is not null and w.deleted_at is null and (s.owner is null or w.published_version_id is not null)
limit $1
for update of s skip locked

-- name: lock_quarantined_before
select * from onceward.schedules where quarantined_at < $1 order by quarantined_at limit $2 for update skip locked

-- name: list
-- Also serves one schedule, by $1. A run's stream ends with its instant, and has a revision before that if it is a regular run.
select s.*, judged.status, pending.instant as pending_instant,
       last_run.facts as last_run, last_run.status as last_status, last_miss.facts as last_miss
from onceward.schedules s
cross join lateral (
    select count(*) as tasks, min(right(stream, 24)) filter (where split_part(stream, ':', 3) ~ '^[0-9]+$') as instant
    from onceward.tasks where kind = 'run' and schedule_id = s.id
) pending
cross join lateral (
    select case when s.quarantined_at is not null then 'quarantined'
                when s.problem is not null then 'unplannable'
                when s.finished_at is not null and pending.tasks = 0 then 'finished'
                when s.paused then 'paused'
                else 'active'
           end as status
) judged
left join lateral (
    select facts, (select status from onceward.executions where id = split_part(facts ->> 'started', ':', 2)::bigint)
    from onceward.events where schedule_id = s.id and type = 'run.started' order by id desc limit 1
) last_run on true
left join lateral (
    select facts from onceward.events where schedule_id = s.id and type = 'run.missed' order by id desc limit 1
) last_miss on true
where ($1::text is null or s.id = $1 or s.name = $1)
  and s.name > $2 and s.name >= $3 and s.name < $3 || chr(1114111)
  and ($4::text is null or s.subject = $4)
  and ($5::text is null or judged.status = $5 and case $5  -- the second half only lets an index help
      when 'quarantined' then s.quarantined_at is not null
      when 'unplannable' then s.problem is not null
      when 'finished' then s.finished_at is not null
      when 'paused' then s.paused
      else true
  end)
order by s.name
limit $6

-- name: misses
select facts ->> 'reason' as reason, sum((facts ->> 'count')::integer) as count
from onceward.events
where schedule_id = $1 and type = 'run.missed'
group by 1
order by 1

-- name: take_uncounted_misses
with taken as (
    delete from onceward.uncounted_misses
    where ctid = any (array(select ctid from onceward.uncounted_misses limit $1 for update skip locked))
    returning *
)
select reason, sum(runs) as runs, count(*) as events from taken group by reason

-- name: lock_finished_before
select * from onceward.schedules s
where finished_at < $1 and not exists (select from onceward.tasks where kind = 'run' and schedule_id = s.id)
order by finished_at
limit $2
for update skip locked

-- name: any_start
-- Whether a schedule on its own starts the workflow.
select exists (select from onceward.schedules where subject = $1 and owner is null)

-- name: skipping_workflows
-- Each with those of its triggers that drop late runs.
select w.id, w.published_version_id, array_agg(s.owner) as skipping
from onceward.schedules s
join onceward.workflows w on w.id = s.subject and w.published_version_id is not null
where s.owner is not null and s.misfire = 'skip'
group by w.id

-- name: counting_from_start
-- The recurrence is searched as text, since Postgres refuses to look into JSON that holds a NUL.
select * from onceward.schedules
where origin > start_at and next_at is not null and quarantined_at is null and recurrence::text ~ '"(every|second)"'

-- name: longest_unstarted
-- Of the executions that runs have created, the one that has waited longest for its first worker.
select schedule_id, greatest(0, extract(epoch from onceward.now() - due_at))::float8 as seconds from onceward.tasks
where kind = 'execution' and state = 'waiting' and epoch = 0 and schedule_id is not null
order by due_at
limit 1

-- name: count_started
select count(*) from onceward.events where dedup_key = any ($1::text[])

-- name: workflows_with_rules
-- Those whose name begins with $1.
select id from onceward.workflows w
where deleted_at is null and starts_with(lower(name), lower($1))
  and exists (select from onceward.schedules where subject = w.id and owner is not null)

-- name: unreported_misses
select m.*, s.name, s.owner, s.subject, coalesce(s.target, '{}') as target, w.name as workflow_name
from (select * from onceward.unreported_misses order by id limit $1) m
left join lateral (select * from onceward.schedules where id = m.schedule_id offset 0) s on true
left join lateral (select name from onceward.workflows where id = s.subject offset 0) w on true
order by m.id

-- name: forget_misses
delete from onceward.unreported_misses where id = any ($1::bigint[])

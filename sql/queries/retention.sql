-- name: begin
-- Takes its turn with a rebuild before it removes anything. The plans must not depend on fresh statistics.
begin isolation level read committed;
set local idle_in_transaction_session_timeout = '5s';
set local enable_seqscan = off;
set local enable_bitmapscan = off;
set local jit = off;
lock onceward.tasks in row share mode;
lock onceward.events, onceward.executions, onceward.labels, onceward.blobs in row exclusive mode

-- name: lock_sweep
select after_at, after_id from onceward.sweeps where age_class = $1 for update skip locked

-- name: next_batch
-- The next events older than $4, each with how much of its stream may go. Uses events_by_age.
select old.at, old.id, old.stream, case
    -- The last event of a definition says where its stream has got to, unless it says that the definition is gone.
    when old.epoch is null then old.seq - (old.seq = head.seq and old.type not like '%.deleted')::integer
    when (select true from onceward.tasks t where t.stream = old.stream) then 0
    when (select true from onceward.tasks t where t.stream = first.facts ->> 'parent') then 0
    -- A retry is the record that its original has been run again.
    when (select true from onceward.executions x where x.id = (first.facts ->> 'retry_of')::bigint) then 0
    when old.at > onceward.now() - $5::interval and (
        select max(e.at) filter (where e.dedup_key is not null) from onceward.events e where e.stream = old.stream
    ) > onceward.now() - $5::interval then 0
    -- A rate limit counts the starts in its window, which is no longer than a key's lifetime.
    when old.at > onceward.now() - $5::interval and (
        select max(g.rate_seconds) from onceward.events e, onceward.gates g
        where e.stream = old.stream and e.type = 'task.admitted' and g.name = e.facts ->> 'gate'
    ) > extract(epoch from onceward.now() - old.at) then 0
    when (select true from onceward.memory m where m.stream = old.stream limit 1)
         and onceward.holds_memory(old.stream, onceward.now() - $4::interval) then 0
    -- A schedule shows its last run, however rarely it runs.
    when starts_with(old.stream, 'run:') and old.stream = (
        select e.stream from onceward.events e
        where e.type = 'run.started' and e.schedule_id = old.schedule_id
        order by e.id desc
        limit 1
    ) and (select s.finished_at is null from onceward.schedules s where s.id = old.schedule_id) then 0
    else head.seq
end as up_to
from (
    select at, id, stream, seq, epoch, type, schedule_id from onceward.events
    where (epoch is null or task_state = 'done')
      and onceward.age_class(epoch, facts) collate "C" = $1
      and (at, id) > ($2, $3) and at <= onceward.now() - $4::interval
    order by at, id
    limit $6
) old,
lateral (select facts from onceward.events e where e.stream = old.stream order by seq limit 1) first,
lateral (select max(seq) as seq from onceward.events e where e.stream = old.stream) head
order by old.at, old.id

-- name: forget
select onceward.forget_unless_locked($1, $2)

-- name: advance
update onceward.sweeps set after_at = $2, after_id = $3 where age_class = $1

-- name: begin_again
update onceward.sweeps set after_at = default, after_id = default, began_at = default
where age_class = $1 and began_at <= onceward.now() - $2::interval

-- name: remove_deleted_workflows
-- A version is needed for as long as an execution names it.
with unneeded as (
    select id from onceward.workflows w
    where deleted_at <= onceward.now() - $1::interval
      and not exists (select from onceward.executions x where x.workflow_id = w.id)
    limit $2
    for update skip locked
),
gates as (
    delete from onceward.gates where name = any (array(select 'workflow:' || id from unneeded))
),
versions as (
    delete from onceward.workflow_versions where workflow_id = any (array(select id from unneeded))
)
delete from onceward.workflows w where id = any (array(select id from unneeded))
returning array(select stream from onceward.static_data where workflow_id = w.id) as static_data_streams

-- name: forget_whole
select onceward.forget($1, array_fill(2147483647, array[cardinality($1::text[])]))

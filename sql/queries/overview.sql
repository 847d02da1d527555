-- name: backlog
select g.*, w.name as workflow_name, (
    select at from onceward.events where stream = g.example order by seq desc limit 1
) as example_moved_at
from onceward.survey_tasks($1, $2, $3) g
left join onceward.workflows w on w.id = g.subject
where g.kind <> 'execution' or w.deleted_at is null
order by g.count desc, g.subject

-- name: schedules_in_trouble
select name, coalesce(problem, 'it has lost its workflow') as problem from onceward.schedules
where problem is not null or quarantined_at is not null
order by name
limit $1

-- name: planning_overdue_since
select min(plan_at) from onceward.schedules where plan_at < onceward.now() - $1::interval

-- name: failures
-- For each period from $1 to $2, up to $4 executions that timed out in it, or came to one of the statuses $3.
select (
    select count(*) from (
        select from onceward.stopped_between(start, stop)
        where (status = any ($3::text[]) or status = 'canceled' and onceward.timed_out(id))
          and workflow_id <> all (array(select id from onceward.workflows where deleted_at is not null))
        limit $4
    ) counted
) as count
from unnest($1::timestamptz[], $2::timestamptz[]) periods (start, stop)
order by start

-- name: timeline
-- Only the data of failures is read.
select id, stream, seq, type, version, at, instance, epoch, dedup_key, subject, schedule_id, task_state, task_due,
       case when failed then facts else facts - 'blobs' end as facts, case when failed then data else '{}' end as data
from onceward.events, lateral (select type in ('node.failed', 'node.retrying') or facts ? 'failed' as failed) wanted
where stream = $1
order by seq

-- name: outline
select id, stream, seq, type, version, at, instance, epoch, dedup_key, subject, schedule_id, task_state, task_due,
       facts, '{}' as data
from onceward.events where stream = $1 order by seq

-- name: stream_of_key
select stream from onceward.events where dedup_key = $1

-- name: whereabouts
select asked.id, w.name as workflow_name, (
    select e.facts ->> 'node' from onceward.events e
    where e.stream = 'execution:' || asked.id and e.facts ? 'node' order by e.seq desc limit 1
) as node
from unnest($1::bigint[], $2::text[]) with ordinality asked (id, workflow_id, place)
left join onceward.workflows w on w.id = asked.workflow_id
order by asked.place

-- name: workflows_called
-- An id wins over a name. A deleted workflow's events outlast it, so its id will do.
select id from onceward.workflows
where id = $1 or name = $1 and deleted_at is null and not exists (select from onceward.workflows where id = $1)
order by id

-- name: schedules_called
select * from onceward.schedules
where id = $1 or name = $1 or subject = any (array(select id from onceward.workflows where id = $1 or name = $1))
order by name
limit $2

-- name: schedules_shown_as
select id, name from onceward.schedules where id = $1 or name = $1
union all
select s.id, s.name from onceward.workflows w join onceward.schedules s on s.subject = w.id and s.owner is not null
where $1 in (w.id, w.name) and w.deleted_at is null
order by id

-- name: runs
select run.* from unnest($1::text[]) asked (id),
lateral onceward.find_runs(asked.id, $2, $3, $4) found (id),
lateral (select * from onceward.v_schedule_runs where event_id = found.id offset 0) run
order by run.instant desc, run.recorded_at desc
limit $4

-- name: workflow_names
select id, name from onceward.workflows where id = any ($1::text[])

-- name: schedule_names
-- A trigger's rule goes by the name of its workflow.
select s.id, coalesce(w.name, s.name) as name from onceward.schedules s
left join onceward.workflows w on w.id = s.subject and s.owner is not null
where s.id = any ($1::text[])

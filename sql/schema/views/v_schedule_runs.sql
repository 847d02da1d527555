-- The planned and the past runs of schedules.
-- The views are public (docs/reference/sql.md), so columns are only ever added, at the end.
create or replace view onceward.v_schedule_runs as
select
    e.schedule_id, s.name as schedule_name, e.subject as workflow_id,
    coalesce(e.facts ->> 'instant', e.facts ->> 'from')::timestamptz as instant,
    coalesce(e.facts ->> 'instant', e.facts ->> 'to')::timestamptz as last_instant,
    coalesce((e.facts ->> 'count')::bigint, 1) as count,
    substr(e.type, 5) as outcome, e.facts ->> 'reason' as reason, e.at as recorded_at,
    onceward.execution_of(e.facts ->> 'started') as execution_id, x.status as execution_status, e.id as event_id
from onceward.events e
left join onceward.schedules s on s.id = e.schedule_id
left join onceward.executions x on x.id = onceward.execution_of(e.facts ->> 'started')
where e.schedule_id is not null and e.type in ('run.planned', 'run.started', 'run.duplicate', 'run.missed')
  -- A stream's plans get their outcomes in order, and its task ends with the last.
  and (e.type <> 'run.planned' or exists (
      select from onceward.tasks t
      where t.stream = e.stream and e.seq > (
          select count(*) from onceward.events o
          where o.stream = t.stream and o.type in ('run.started', 'run.duplicate', 'run.missed')
      )
  ));

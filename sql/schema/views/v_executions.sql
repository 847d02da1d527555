-- One row for each execution.
-- The views are public (docs/reference/sql.md), so columns are only ever added, at the end.
create or replace view onceward.v_executions as
select
    x.id, x.workflow_id, w.name as workflow_name, x.version_id, x.schedule_id, x.mode, x.status,
    x.created_at, x.started_at, x.stopped_at, x.wait_till,
    (select coalesce(jsonb_object_agg(key, value), '{}') from onceward.labels where execution_id = x.id) as labels,
    (select (facts ->> 'retry_of')::bigint from onceward.events where stream = 'execution:' || x.id and seq = 1) as retry_of,
    (select onceward.execution_of(facts ->> 'parent') from onceward.events where stream = 'execution:' || x.id and seq = 1)
        as parent_id,
    t.state as task_state, t.due_at as task_due_at, t.owner as task_owner,
    -- Not onceward.erased_at, which would read the table with the rights of the view's reader.
    (select case type when 'execution.erased' then at end from onceward.events
     where stream = 'execution:' || x.id order by seq desc limit 1) as erased_at
from onceward.executions x
left join onceward.workflows w on w.id = x.workflow_id
left join onceward.tasks t on x.id = onceward.execution_of(t.stream) and t.stream = 'execution:' || x.id;

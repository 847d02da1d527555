-- The log, with readable data.
-- The views are public (docs/reference/sql.md), so columns are only ever added, at the end.
create or replace view onceward.v_events as
select
    e.id, e.at, e.type, e.stream, e.seq, x.id as execution_id, e.subject as workflow_id, e.schedule_id, e.instance,
    e.epoch, e.facts, onceward.readable_data(e.type, e.facts, e.data) as data
from onceward.whole_events e
left join onceward.executions x on x.id = onceward.execution_of(e.stream) and e.stream = 'execution:' || x.id;

-- One row for each run of a node.
-- The views are public (docs/reference/sql.md), so columns are only ever added, at the end.
create or replace view onceward.v_node_runs as
select
    x.id as execution_id, x.workflow_id, e.seq, e.facts ->> 'node' as node,
    case e.type when 'node.failed' then 'error' when 'node.retrying' then 'retried' when 'node.reused' then 'reused'
        else 'success'
    end as status,
    to_timestamp((e.facts ->> 'started_at')::float8) as started_at,
    (e.facts ->> 'seconds')::float8 as seconds,
    e.at as recorded_at, e.instance,
    (select coalesce(data -> 'error', data -> 'tolerated') ->> 'message'
     from onceward.readable_data(e.type, e.facts, e.data) readable (data)) as error,
    onceward.readable_data(e.type, e.facts, e.data) -> 'outputs' as outputs
from onceward.whole_events e
join onceward.executions x on x.id = onceward.execution_of(e.stream) and e.stream = 'execution:' || x.id
where e.type in ('execution.created', 'node.finished', 'node.failed', 'node.retrying', 'node.reused');

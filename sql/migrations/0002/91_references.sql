-- A stored value with what its references name, as in engine/history/references.py. `sources` has events' data by seq.
create or replace function onceward.filled(value jsonb, refs jsonb, sources jsonb) returns jsonb
language plpgsql immutable parallel safe
as $$
begin
    if refs is null then
        return value;
    elsif jsonb_typeof(refs) = 'array' then
        return sources #> array(select jsonb_array_elements_text(refs));
    elsif jsonb_typeof(value) = 'array' then
        return (
            select jsonb_agg(onceward.filled(part, refs -> (place - 1)::text, sources) order by place)
            from jsonb_array_elements(value) with ordinality parts (part, place)
        );
    end if;
    return value || (select jsonb_object_agg(key, onceward.filled(value -> key, below, sources)) from jsonb_each(refs) parts (key, below));
end $$;
-- The log with references resolved, for the public views. It hides no secrets, so they do that afterwards: what is
-- hidden goes by the name that a value has in this event. A function would read the table with the reader's own rights.
create or replace view onceward.whole_events as
select
    e.id, e.at, e.type, e.stream, e.seq, e.subject, e.schedule_id, e.instance, e.epoch, e.facts,
    case when e.facts ? 'refers_to' and not e.facts ?| '{blobs,erased}' then (
        select onceward.filled(own - 'references', own -> 'references', (
            select jsonb_object_agg(source.seq, onceward.readable(source.data))
            from onceward.events source
            where source.stream = e.stream
              and source.seq = any (e.seq || array(select jsonb_array_elements_text(e.facts -> 'refers_to')::integer))
        ))::json
        from onceward.readable(e.data) own
    ) else e.data end as data
from onceward.events e;
-- The log, with readable data.
-- The views are public (docs/reference/sql.md), so columns are only ever added, at the end.
create or replace view onceward.v_events as
select
    e.id, e.at, e.type, e.stream, e.seq, x.id as execution_id, e.subject as workflow_id, e.schedule_id, e.instance,
    e.epoch, e.facts, onceward.readable_data(e.type, e.facts, e.data) as data
from onceward.whole_events e
left join onceward.executions x on x.id = onceward.execution_of(e.stream) and e.stream = 'execution:' || x.id;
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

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

-- Hides the signatures of resume URLs. engine/history/derived.py has the same pattern, and explains it.
create or replace function onceward.without_resume_signatures(value text) returns text language sql immutable strict parallel safe
return regexp_replace(
    value collate "C",
    '(signature(?:%(?:25)*[0-9a-f]{2}|\\+(?:u00[0-9a-f]{2}|["/nrt])|&#?[0-9a-z]{2,4};|value|[^0-9a-z\\])+)'
    '(?![0-9]{64})[0-9a-f]{64}',
    '\1hidden', 'gi'
);
-- Hides, in JSON text, the values of headers that prove who is calling, wherever a workflow has passed them on.
create or replace function onceward.without_credential_headers(value text) returns text language plpgsql immutable strict parallel safe
as $$
declare
    names constant text := '(?:(?:set-)?cookie|(?:[a-z0-9-]+-)?(?:authorization|api-?key|jwt-assertion)'
                           '|x-(?:[a-z0-9-]+-)?(?:token|secret|password|auth|auth-key))';
    escapes integer;
    quote text;
    string text;
begin
    -- JSON may stand in a string, as an answer's body does. Each level puts more backslashes before its quotes.
    foreach escapes in array '{0,1,3,7}'::integer[] loop
        exit when strpos(value, repeat('\', escapes) || '"') = 0;
        quote := repeat('\\', escapes) || '"';
        string := format('%1$s(?:[^"\\]|\\+[^"\\]|(?:%2$s%2$s)*%2$s%1$s)*(?:%2$s%2$s)*%1$s', quote, repeat('\\', escapes + 1));
        value := regexp_replace(
            value collate "C",
            format('("%1$s%2$s: ?)(?:%3$s|\[%3$s(?:, ?%3$s)*\])', names, quote, string),
            format('\1%1$shidden%1$s', quote),
            'gi'
        );
    end loop;
    return value;
end $$;
-- An event's data as the views show it, with the secrets hidden that the API hides. Null if the data is in a blob.
create or replace function onceward.readable_data(type text, facts jsonb, data json) returns jsonb
language sql immutable parallel safe
return case when not facts ? 'blobs' then
    onceward.readable(onceward.without_credential_headers(onceward.without_resume_signatures(data::text))::json)
    #- case type when 'execution.created' then '{secret}' else '{}' end::text[]
end;
-- Replaces an execution's rows in onceward.labels. `onceward verify` checks them with app/services/executions/labels.py.
-- Labels lose their signatures on the way into the table, since a view that hid them could not use its index.
create or replace function onceward.project_labels() returns trigger language plpgsql set enable_seqscan = off as $$
declare
    labeled constant bigint := split_part(new.stream, ':', 2);
begin
    delete from onceward.labels where execution_id = labeled;
    insert into onceward.labels (execution_id, created_at, seq, key, value)
    select labeled, created.at, new.seq, label.key, onceward.without_resume_signatures(label.value)
    from onceward.events created, jsonb_each_text(onceward.readable(new.data) -> 'labels') label
    where created.stream = new.stream and created.seq = 1;
    return null;
end $$;

create or replace trigger project_labels after insert on onceward.events
for each row when (new.type = 'execution.labeled') execute function onceward.project_labels();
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
-- One row for each call to a model that ended. A retry that is handed an earlier answer adds none.
-- The views are public (docs/reference/sql.md), so columns are only ever added, at the end.
create or replace view onceward.v_model_calls as
select
    x.id as execution_id, x.workflow_id, e.seq, e.facts ->> 'node' as node,
    told.operation, told.model, told.failure, e.at as recorded_at, (e.facts ->> 'seconds')::float8 as seconds,
    told.input_tokens, told.output_tokens, told.cache_read_tokens, told.cache_write_tokens, told.reasoning_tokens
from onceward.events e
join onceward.executions x on x.id = onceward.execution_of(e.stream) and e.stream = 'execution:' || x.id
cross join jsonb_to_record(e.facts -> 'usage') told (
    operation text, model text, failure text,
    input_tokens bigint, output_tokens bigint, cache_read_tokens bigint, cache_write_tokens bigint, reasoning_tokens bigint
)
where e.type = 'call.finished' and e.facts ? 'usage';

update onceward.labels set value = onceward.without_resume_signatures(value)
where length(value) > 64 and value <> onceward.without_resume_signatures(value);

-- Starts the published version of a workflow once the caller's transaction has committed. It locks no row and sends no
-- NOTIFY, which would make commits take turns.
create or replace function onceward.start(workflow_id text, input json, key text default null, at timestamptz default null)
returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp
as $$
declare
    most constant integer := 16 * 1024 * 1024;
    size constant bigint := coalesce(octet_length(input::text), 0) + coalesce(octet_length(key), 0);
    workflow onceward.workflows;
begin
    select * into workflow from onceward.workflows where id = btrim(start.workflow_id) and deleted_at is null;
    if not found then
        raise exception 'there is no workflow %', left(workflow_id, 100) using errcode = 'undefined_object';
    elsif workflow.published_version_id is null then
        raise exception 'workflow % is not published', workflow.id using errcode = 'object_not_in_prerequisite_state';
    elsif size > most then
        raise exception 'the input has % bytes, and the limit is %', size, most using errcode = 'program_limit_exceeded';
    elsif not (at >= '1970-01-01Z' and at < '9000-01-01Z') then
        raise exception 'at must lie in the years 1970 to 8999, not %', at using errcode = 'invalid_parameter_value';
    end if;

    insert into onceward.requests (workflow_id, key, start_at, bytes, data)
    values (workflow.id, coalesce(start.key, ''), start.at, size, coalesce(input, 'null'));
end $$;

revoke execute on function onceward.start from public;

-- Sends a message once the caller's transaction has committed, and like onceward.start holds up nobody until then.
-- engine/model/messages.py has the same rules.
create or replace function onceward.send(name text, key text, data json) returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp
as $$
declare
    most constant integer := 1024 * 1024;
    size constant bigint := coalesce(octet_length(data::text), 0) + coalesce(octet_length(key), 0);
begin
    if btrim(coalesce(name, ''), E' \t\r\n') !~ '^[^\x01-\x1f\x7f-\x9f]{1,200}$' then
        raise exception 'a message''s name must be 1 to 200 characters on one line' using errcode = 'invalid_parameter_value';
    elsif size > most then
        raise exception 'the message has % bytes, and the limit is %', size, most using errcode = 'program_limit_exceeded';
    end if;

    insert into onceward.requests (workflow_id, name, key, bytes, data)
    values ('', send.name, coalesce(send.key, ''), size, coalesce(send.data, 'null'));
end $$;

revoke execute on function onceward.send from public;

-- Ids are drawn one at a time, since they give the order in which messages are taken.
create sequence onceward.message_ids;

-- Derived from the log: the messages that are neither taken nor expired.
create table onceward.messages (
    id      bigint primary key,
    mailbox text collate "C" not null,  -- a digest of the name and the key
    -- A column of its own, or the planner would walk the primary key in search of a busy mailbox's oldest.
    place   bigint not null generated always as (id) stored
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000, vacuum_truncate = false);

create index messages_of_mailbox on onceward.messages (mailbox, place);
-- Derived from the log: the steps that wait for a message, and that none has woken yet.
create table onceward.waiters (
    stream   text collate "C",
    step     text collate "C",
    mailbox  text collate "C" not null,
    position bigint not null,  -- the id of the event with which it began to wait
    primary key (stream, step)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000, vacuum_truncate = false);

create index waiters_of_mailbox on onceward.waiters (mailbox, position);
-- Folds an event into onceward.messages or onceward.waiters. `onceward verify` checks the result with
-- app/services/messages/rows.py.
create or replace function onceward.project_mailboxes() returns trigger language plpgsql set enable_seqscan = off as $$
declare
    box constant text collate "C" := new.facts ->> 'mailbox';
begin
    case new.type
    when 'message.sent' then
        insert into onceward.messages (id, mailbox) values (split_part(new.stream, ':', 2)::bigint, box);
    when 'message.taken', 'message.expired' then
        delete from onceward.messages where id = split_part(new.stream, ':', 2)::bigint;
    when 'step.started' then
        insert into onceward.waiters values (new.stream, new.facts ->> 'key', box, new.id)
        on conflict (stream, step) do update set mailbox = excluded.mailbox, position = excluded.position;
    when 'execution.finished' then
        delete from onceward.waiters where stream = new.stream;
    else
        delete from onceward.waiters where stream = new.stream and step = new.facts ->> 'key';
    end case;
    return null;
end $$;

-- An execution that succeeds has ended each of its waits, so the usual end costs no call.
create or replace trigger project_mailboxes after insert on onceward.events
for each row when (new.facts ? 'mailbox' or new.type = 'execution.finished' and new.facts ->> 'status' <> 'success')
execute function onceward.project_mailboxes();
-- What onceward.start and onceward.send have asked for, until an instance has put it in the log. A caller's transaction
-- may stay open for hours, so there is no foreign key, no unique key of theirs and no trigger that could make others wait.
create table onceward.requests (
    id           bigint primary key default nextval('onceward.message_ids'),  -- a message keeps it
    requested_at timestamptz not null default onceward.now(),
    start_at     timestamptz,
    taken_until  timestamptz,                -- an instance is at it
    refused_at   timestamptz,
    bytes        integer not null,
    workflow_id  text collate "C" not null,  -- empty for a message
    name         text,                       -- of a message
    key          text not null,
    requested_by text not null default session_user,
    problem      text,
    data         json not null
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000, vacuum_truncate = false);

create index requests_open on onceward.requests (workflow_id, id) where refused_at is null;
create index requests_refused on onceward.requests (refused_at) where refused_at is not null;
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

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

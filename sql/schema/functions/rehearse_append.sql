-- Inserts an event and takes it back. That fails, or waits, wherever a real one would: it needs room in the log and its
-- indexes, and leaves the transaction with something to flush and to send to a synchronous standby.
create or replace function onceward.rehearse_append() returns void language plpgsql as $$
begin
    insert into onceward.events (at, instance, stream, seq, type, version, progress, facts, data)
    values (onceward.now(), '', 'rehearsal:' || pg_current_xact_id(), 1, 'rehearsal', 1, false, '{}', '{}');
    raise sqlstate 'OW000';
exception when sqlstate 'OW000' then
    null;
end $$;

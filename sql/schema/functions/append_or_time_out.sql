-- onceward.append, but the rest of the transaction waits no longer than `p_lock_ms` for any one lock.
-- The limit begins once the tables are locked: a rebuild or a migration stops every append alike, so none gains by it.
create or replace function onceward.append_or_time_out(
    p_instance text, p_writes onceward.write[], p_entries onceward.entry[], p_not_before timestamptz, p_lock_ms integer
)
returns table (refused integer, verdict text, other_stream text)
language plpgsql
as $$
begin
    lock onceward.tasks in row share mode;
    lock onceward.events, onceward.executions in row exclusive mode;
    perform set_config('lock_timeout', p_lock_ms::text, true);
    return query select * from onceward.append(p_instance, p_writes, p_entries, p_not_before);
end $$;

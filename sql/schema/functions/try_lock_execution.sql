-- Locks the row that moving a stream's task may update, if there is one. False if another transaction holds it.
create or replace function onceward.try_lock_execution(p_stream text) returns boolean
language plpgsql set enable_seqscan = off
as $$
declare
    wanted constant bigint := onceward.execution_of(p_stream);
begin
    if wanted is null then
        return true;
    end if;
    perform from onceward.executions where id = wanted for no key update skip locked;
    return found or not exists (select from onceward.executions where id = wanted);
end $$;

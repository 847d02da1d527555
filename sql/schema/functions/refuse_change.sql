-- Keeps onceward.events append-only, also for its owner and during replication.
create or replace function onceward.refuse_change() returns trigger language plpgsql as $$
begin
    -- Only onceward.forget and onceward.erase set these. check_removal and empty_event see to what they may do.
    if tg_op = 'DELETE' and current_setting('onceward.forgetting', true) = 'on'
        or tg_op = 'UPDATE' and current_setting('onceward.erasing', true) = 'on'
    then
        return null;
    end if;
    raise exception 'onceward.events is append-only: % is refused', tg_op using errcode = 'insufficient_privilege';
end $$;

create or replace trigger append_only before update or delete or truncate on onceward.events
for each statement execute function onceward.refuse_change();
alter table onceward.events enable always trigger append_only;

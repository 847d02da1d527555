-- Leaves a nudge whenever a task joins a queue or gives up its ticket.
create or replace function onceward.nudge() returns trigger language plpgsql as $$
begin
    insert into onceward.nudges (gate, key) values (coalesce(new.gate, old.gate), coalesce(new.key, old.key));
    return null;
end $$;

create or replace trigger nudge after insert or delete on onceward.tickets for each row execute function onceward.nudge();

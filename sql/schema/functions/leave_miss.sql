-- Notes each `run.missed` in onceward.uncounted_misses.
create or replace function onceward.leave_miss() returns trigger language plpgsql as $$
begin
    insert into onceward.uncounted_misses values (new.facts ->> 'reason', (new.facts ->> 'count')::integer);
    return null;
end $$;

create or replace trigger leave_miss after insert on onceward.events
for each row when (new.type = 'run.missed') execute function onceward.leave_miss();

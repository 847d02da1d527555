-- Missed runs that no instance has added to its metric yet. Whoever records a miss, a command too, leaves it here.
create table onceward.uncounted_misses (
    reason text not null,
    runs   integer not null
);

create function onceward.leave_miss() returns trigger language plpgsql as $$
begin
    insert into onceward.uncounted_misses values (new.facts ->> 'reason', (new.facts ->> 'count')::integer);
    return null;
end $$;

create trigger leave_miss after insert on onceward.events
for each row when (new.type = 'run.missed') execute function onceward.leave_miss();

-- Notes each `run.missed` in onceward.uncounted_misses, and in onceward.unreported_misses unless someone asked for it.
create or replace function onceward.leave_miss() returns trigger language plpgsql as $$
begin
    insert into onceward.uncounted_misses values (new.facts ->> 'reason', (new.facts ->> 'count')::integer);
    if new.facts ->> 'reason' not in ('paused', 'withdrawn') and new.schedule_id is not null then
        insert into onceward.unreported_misses values (new.id, new.schedule_id, new.facts);
    end if;
    return null;
end $$;

create or replace trigger leave_miss after insert on onceward.events
for each row when (new.type = 'run.missed') execute function onceward.leave_miss();

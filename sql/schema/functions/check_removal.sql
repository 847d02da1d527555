-- Refuses to remove a stream that still has a task, or a part of one that had a task, whoever chose the events.
create or replace function onceward.check_removal() returns trigger
language plpgsql set enable_hashjoin = off set enable_mergejoin = off set jit = off
as $$
declare
    needed text;
begin
    select r.stream into needed
    from (select distinct stream from removed where epoch is not null) r
    where exists (select from onceward.tasks t where t.stream = r.stream)
       or exists (select from onceward.events e where e.stream = r.stream);
    if found then
        raise exception '% is unfinished, or would be removed in part', needed using errcode = 'insufficient_privilege';
    end if;
    return null;
end $$;

create or replace trigger check_removal after delete on onceward.events
referencing old table as removed for each statement execute function onceward.check_removal();
alter table onceward.events enable always trigger check_removal;

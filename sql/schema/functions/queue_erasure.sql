-- Queues an execution for erasure in the commit that ends it, if its version does not keep that kind's data.
create or replace function onceward.queue_erasure() returns trigger
language plpgsql set enable_seqscan = off
as $$
begin
    if exists (select from onceward.unsaved where workflow_id = new.subject) then
        insert into onceward.erasures
        select new.stream, new.at, u.setting
        from (select facts from onceward.events where stream = new.stream order by seq limit 1) created
        join onceward.unsaved u on u.version_id = (created.facts ->> 'version_id')::uuid
        where u.kind = onceward.execution_kind(created.facts ->> 'mode', new.facts ->> 'status')
        on conflict do nothing;
    end if;
    return null;
end $$;

create or replace trigger queue_erasure after insert on onceward.events
for each row when (new.type = 'execution.finished') execute function onceward.queue_erasure();

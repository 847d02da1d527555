-- Queues executions for erasure in the commit that ends them, if their versions do not keep that kind's data.
create or replace function onceward.queue_erasure() returns trigger
language plpgsql set enable_seqscan = off set enable_hashjoin = off set enable_mergejoin = off set jit = off
as $$
begin
    if exists (select from onceward.unsaved) then
        insert into onceward.erasures
        select ended.stream, ended.at, u.setting
        from (
            select * from appended a
            where a.type = 'execution.finished'
              and (select true from onceward.unsaved where workflow_id = a.subject limit 1)
            offset 0
        ) ended
        cross join lateral (select facts from onceward.events where stream = ended.stream order by seq limit 1) created
        join onceward.unsaved u on u.version_id = (created.facts ->> 'version_id')::uuid
        where u.kind = onceward.execution_kind(created.facts ->> 'mode', ended.facts ->> 'status')
        on conflict do nothing;
    end if;
    return null;
end $$;

create or replace trigger queue_erasure after insert on onceward.events
referencing new table as appended for each statement execute function onceward.queue_erasure();

-- Whatever an update asks for, it can only empty an event, and only in a stream that says it has been erased.
create or replace function onceward.empty_event() returns trigger language plpgsql set enable_seqscan = off as $$
declare
    last onceward.events;
begin
    select * into last from onceward.events where stream = old.stream order by seq desc limit 1;
    if last.type not in ('execution.erased', 'message.erased') then
        raise exception '% has not been erased', old.stream using errcode = 'insufficient_privilege';
    end if;
    new := old;
    new.facts := old.facts - 'blobs' || '{"erased": true}';
    new.data := case old.type
        when 'execution.labeled' then '{"labels":{}}'
        when 'response.streamed' then '{"text":""}'
        when 'response.sent' then onceward.erased_answer(coalesce(
            (onceward.readable(old.data) #>> '{response,status}')::integer,
            -- It was in a blob.
            (select case facts ->> 'status' when 'success' then 200 else 500 end
             from onceward.events where stream = old.stream and seq = last.seq - 1)
        ))
        else '{}'
    end;
    return new;
end $$;

create or replace trigger empty_event before update on onceward.events for each row execute function onceward.empty_event();
alter table onceward.events enable always trigger empty_event;

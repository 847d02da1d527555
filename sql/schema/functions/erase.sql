-- Empties the data of finished executions' events, and of the messages that they took. The events stay, with their facts
-- and dedup keys. It skips a stream that has not ended, or has been erased or removed.
create or replace function onceward.erase(p_instance text, p_streams text[], p_facts jsonb[]) returns void
language plpgsql set enable_hashjoin = off set enable_mergejoin = off set enable_seqscan = off set jit = off
as $$
declare
    erased text[];
begin
    -- A finished stream has no task to lock.
    perform from onceward.events where stream = any (p_streams) and seq = 1 order by stream for update;

    -- Not by onceward.append, which would give the event no epoch: retention would take it for a definition's.
    with noted as (
        insert into onceward.events (at, instance, stream, seq, epoch, subject, schedule_id, type, version, progress, facts, data)
        select onceward.now(), p_instance, last.stream, last.seq + 1, last.epoch, last.subject, last.schedule_id,
               'execution.erased', 1, false, asked.facts, '{}'
        from unnest(p_streams, p_facts) asked (stream, facts),
        lateral (select * from onceward.events e where e.stream = asked.stream order by seq desc limit 1) last
        where last.type = 'execution.finished'
        returning stream
    )
    select array_agg(stream) into erased from noted;

    with noted as (
        insert into onceward.events (at, instance, stream, seq, epoch, subject, type, version, progress, facts, data)
        select onceward.now(), p_instance, last.stream, last.seq + 1, last.epoch, last.subject, 'message.erased', 1, false, '{}', '{}'
        from onceward.events step,
        lateral (select stream from onceward.events where stream = 'message:' || (step.facts ->> 'message') and seq = 1 for update) first,
        lateral (select * from onceward.events e where e.stream = first.stream order by seq desc limit 1) last
        where step.stream = any (erased) and step.facts ? 'message'
        returning stream
    )
    select erased || array_agg(stream) into erased from noted;

    perform set_config('onceward.erasing', 'on', true);
    update onceward.events set data = '{}' where stream = any (erased) and data::text <> '{}';
    perform set_config('onceward.erasing', '', true);

    delete from onceward.labels where execution_id = any (array(select onceward.execution_of(unnest(erased))));
    update onceward.memory set entries = 0, size = 0 where stream = any (erased);
    update onceward.blobs set stream = null, content = null, check_at = onceward.now() where stream = any (erased);
end $$;

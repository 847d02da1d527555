-- The next part of each waiting caller's answer, if it is there. As a plain query it would be planned anew each time.
create or replace function onceward.answers(p_streams text[], p_calls text[], p_after_seqs integer[])
returns table (asker bigint, answer onceward.events)
language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
begin
    return query
    select asked.place, next.part
    from unnest(p_streams, p_calls, p_after_seqs) with ordinality asked (stream, call, seq, place),
    lateral (
        select e as part from onceward.events e
        where e.stream = asked.stream collate "C" and e.seq > asked.seq and (
            e.type = 'task.dead' and not exists (
                select from onceward.events r where r.stream = e.stream and r.seq > e.seq and r.type = 'task.requeued'
            )
            or e.type in ('response.streamed', 'response.sent') and e.facts ->> 'call' is not distinct from asked.call
        )
        order by e.seq
        limit 1
    ) next;
end $$;

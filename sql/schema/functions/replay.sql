-- Sends the streams after `p_after` through the projections again, about `p_events` events' worth of them, and says how
-- far it got. `onceward rebuild` calls it, and provides the two tables that carry the projections' triggers.
create or replace function onceward.replay(
    p_after text, p_events integer, out last_stream text, out streams bigint, out events bigint
)
language plpgsql set enable_seqscan = off set jit = off
as $$
declare
    round record;
begin
    select max(stream) into last_stream
    from (select stream from onceward.events where stream > p_after order by stream limit p_events) chunk;

    select count(distinct stream), count(*) into streams, events
    from onceward.events where stream > p_after and stream <= last_stream;

    -- A projection takes one move for each stream in a statement, so round n holds the nth event of every stream.
    for round in
        select array_agg(id) as ids, array_agg(id) filter (where seq > last_done) as unfinished_ids
        from (
            select id, seq, row_number() over (partition by stream order by seq) as n,
                   coalesce(max(seq) filter (where task_state = 'done') over (partition by stream), 0) as last_done
            from onceward.events
            where stream > p_after and stream <= last_stream
              and (task_state is not null or starts_with(type, 'task.') or starts_with(type, 'execution.')
                   or starts_with(type, 'memory.') or facts ? 'mailbox')
        ) projected
        group by n
        order by n
    loop
        insert into onceward.replayed_executions select * from onceward.events where id = any (round.ids);
        -- Finished tasks would leave nothing but dead rows, in the table that every claim reads.
        insert into onceward.replayed_tasks select * from onceward.events where id = any (round.unfinished_ids);
    end loop;

    truncate onceward.replayed_executions, onceward.replayed_tasks;
end $$;

drop trigger project_tickets on onceward.events;
drop function onceward.project_tickets;

-- Folds new events into onceward.tasks and onceward.tickets. A statement holds at most one move for each stream,
-- or else the first and the last, which leave no row.
-- `onceward verify` checks the result with scheduler/tasks.py and scheduler/admission/tickets.py.
create or replace function onceward.project_tasks() returns trigger
language plpgsql set enable_hashjoin = off set enable_mergejoin = off
as $$
begin
    delete from onceward.tasks
    where stream = any (array(select stream from appended where task_state = 'done'));

    insert into onceward.tasks (stream, state, due_at, epoch, owner, subject, schedule_id, holder, queue, queued_at)
    select stream, task_state, task_due, epoch, case task_state when 'running' then instance end, subject, schedule_id,
           facts ->> 'holder',
           case when task_state = 'waiting' then facts ->> 'queue' end,
           case when task_state = 'waiting' and facts ->> 'queue' is not null then at end
    from appended
    where task_state <> 'done' and stream not in (select stream from appended where task_state = 'done')
    on conflict (stream) do update
    set state = excluded.state, due_at = excluded.due_at, epoch = excluded.epoch, owner = excluded.owner,
        holder = coalesce(excluded.holder, tasks.holder), queue = excluded.queue, queued_at = excluded.queued_at;

    -- The rest is admission, which most statements have nothing to do with.
    if not exists (
        select from appended a
        where a.type in ('task.blocked', 'task.admitted', 'task.inherited', 'task.prioritized')
           or a.task_state is not null and (select true from onceward.tickets t where t.stream = a.stream limit 1)
    ) then
        return null;
    end if;

    update onceward.tasks t set priority = (a.facts ->> 'priority')::smallint
    from appended a
    where a.type = 'task.prioritized' and t.stream = a.stream;

    update onceward.tickets t set held = true
    from appended a
    where a.type = 'task.admitted' and t.stream = a.stream and t.gate = a.facts ->> 'gate';

    delete from onceward.tickets t
    using appended a
    where t.stream = a.stream and a.task_state <> 'blocked' and (not t.held or a.task_state in ('done', 'dead'));

    insert into onceward.tickets (stream, gate, key, position, held, replaces, next_gate, next_key)
    select
        stream, facts ->> 'gate', facts ->> 'key', coalesce((facts ->> 'permit')::bigint, id), type = 'task.inherited',
        facts ? 'replaces', facts ->> 'next_gate', facts ->> 'next_key'
    from appended
    where type in ('task.blocked', 'task.inherited')
    order by id;

    return null;
end $$;

create or replace trigger project_tasks after insert on onceward.events
referencing new table as appended for each statement execute function onceward.project_tasks();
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

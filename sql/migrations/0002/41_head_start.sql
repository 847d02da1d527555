-- One write can hold a task from its creation to its end.
-- The way into the log.
-- Commits a batch of appends, with at most one write for each stream, dedup key and `alone_at` gate, and returns
-- those it did not write. A write that both begins and ends a stream is logged as a task that was born claimed.
--
-- Locks are taken in this order, here and in every transaction that calls this:
--   1. a definition's row, then its stream's advisory lock; a workflow before its gate and its schedules
--   2. other advisory locks of streams that have no task and of `alone_at` gates, by key
--   3. task rows, by stream
--   4. new dedup keys, by key
-- Two batches that race for a new stream or key both pass the checks. The unique indexes then stop the second,
-- which is sent again and gets its verdict.
create or replace function onceward.append(
    p_instance text, p_writes onceward.write[], p_entries onceward.entry[],
    p_not_before timestamptz default null  -- the caller will not commit earlier, so the events bear no earlier time
)
returns table (refused integer, verdict text, other_stream text)
language plpgsql
-- A plan made while the tables were empty must still be right when they are not.
set plan_cache_mode = force_generic_plan
set enable_seqscan = off
set enable_bitmapscan = off
set jit = off
as $$
declare
    written_at constant timestamptz := greatest(onceward.now(), p_not_before);
begin
    perform case when exclusive then pg_advisory_xact_lock(key) else pg_advisory_xact_lock_shared(key) end
    from (
        select hashtextextended(locked.stream, 0) as key, bool_or(locked.exclusive) as exclusive
        from unnest(p_writes) w,
        lateral (values
            (w.guard, false),
            (case when not w.needs_task and w.after_seq is null then w.stream end, true),
            (w.alone_at, true)
        ) as locked (stream, exclusive)
        where locked.stream is not null
        group by 1
        order by 1
    ) locks;

    perform from onceward.tasks
    where stream = any (array(select stream from unnest(p_writes) where needs_task))
    order by stream
    for update;

    -- A new statement, so it sees all that was committed before the locks were granted.
    return query
    with checked as materialized (
        select
            w.ordinality, w.append, w.append_id, w.stream, w.dedup_key, w.task_at, w.task_in, head.seq,
            coalesce(original.stream, earlier.stream) as other,
            coalesce(w.subject, task.subject) as subject,
            coalesce(w.schedule_id, task.schedule_id) as schedule_id,
            case when w.task_state = 'running' or w.task_state = 'done' and head.seq = 0 then coalesce(task.epoch, 0) + 1
                 when w.task_state is not null then coalesce(task.epoch, 0)
                 else task.epoch
            end as epoch,
            -- A signal brings a waiting task forward, a cancel also a blocked one, and any other stays where it is.
            case when w.task_state not in ('woken', 'recalled') then w.task_state
                 when task.state = 'waiting' or (task.state = 'blocked' and w.task_state = 'recalled') then 'waiting'
            end as state,
            case when head.seq = 0 and w.task_state <> 'done' then 1 else w.entry_count end as moving_place,
            case when w.append_id is not null and head.seq > coalesce(w.after_seq, 0) and (
                     select true from onceward.events e
                     where e.stream = w.stream and e.seq > coalesce(w.after_seq, 0) and e.append_id = w.append_id
                     limit 1
                 ) then 'replayed'
                 when w.needs_task and task.state is null then 'stale'
                 when w.epoch is not null and (task.state, task.epoch) <> ('running', w.epoch) then 'stale'
                 when original.stream is not null then 'duplicate'
                 when w.after_seq <> head.seq then 'behind'
                 when w.guard_seq <> guarded.seq then 'outdated'
                 when earlier.stream is not null then 'overlapping'
            end as verdict
        from unnest(p_writes) with ordinality w
        left join lateral (select * from onceward.tasks t where w.needs_task and t.stream = w.stream limit 1) task on true
        left join lateral (select e.stream from onceward.events e where e.dedup_key = w.dedup_key limit 1) original on true
        left join lateral (
            select t.stream from onceward.tickets t where t.gate = w.alone_at order by t.held, t.position limit 1
        ) earlier on true
        cross join lateral (select coalesce(max(e.seq), 0) as seq from onceward.events e where e.stream = w.stream) head
        cross join lateral (select coalesce(max(e.seq), 0) as seq from onceward.events e where e.stream = w.guard) guarded
    ),
    inserted as (
        insert into onceward.events (
            at, instance, append_id, stream, seq, subject, schedule_id,
            type, version, progress, facts, data, epoch, dedup_key, task_state, task_due
        )
        select
            written_at, p_instance, c.append_id, c.stream, c.seq + e.place, c.subject, c.schedule_id,
            e.type, e.version, e.progress, e.facts::jsonb, e.data::json,
            case when c.state = 'running' and e.place < c.moving_place then c.epoch - 1 else c.epoch end,
            case when e.place = 1 then c.dedup_key end,
            case when e.place = c.moving_place then c.state when c.state = 'done' and c.seq + e.place = 1 then 'running' end,
            case when e.place = c.moving_place and c.state is not null
                 then coalesce(c.task_at, written_at + make_interval(secs => c.task_in))
                 when c.state = 'done' and c.seq + e.place = 1 then written_at
            end
        from checked c
        join unnest(p_entries) e on e.write = c.ordinality
        where c.append not in (select append from checked r where r.verdict is not null)
        order by c.dedup_key, e.write, e.place
    )
    select distinct on (c.append) c.append, c.verdict, c.other::text
    from checked c
    where c.verdict is not null
    order by c.append, c.ordinality;
end $$;

-- Who has tasks to claim: a row for each holder and priority that has some due within `p_ahead` seconds, in the default
-- queue if `p_default`, and in each of `p_queues`. `seconds` is how long until the first falls due. Rows without a
-- holder give that for the next suspect, and for the next waiting task that is not due yet.
--
-- While fewer than `p_few` tasks are due, it reads and counts them all. A backlog is never read: it steps from one holder
-- to the next in an index, and `tasks` is null.
create or replace function onceward.find_demand(
    p_kind text, p_default boolean, p_queues text[], p_ahead double precision, p_few integer
)
returns table (state text, queue text, holder text, priority smallint, tasks integer, seconds double precision)
language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    moment constant timestamptz := onceward.now();
    horizon constant timestamptz := moment + make_interval(secs => p_ahead);
    any_due boolean := false;
begin
    if p_queues <> '{}' then
        return query
        select 'waiting', served.queue, firsts.holder::text, firsts.priority, null::integer,
               least(0, extract(epoch from firsts.queued_at - moment)::float8)
        from unnest(p_queues) served (queue), lateral (
            with recursive step (holder, priority, queued_at) as (
                select '' collate "C", (-11)::smallint, null::timestamptz
                union all
                select next.* from step, lateral (
                    select coalesce(t.holder, t.subject, ''), t.priority, t.queued_at from onceward.tasks t
                    where t.queue = served.queue collate "C"
                      and (coalesce(t.holder, t.subject, ''), t.priority) >= (step.holder, step.priority + 1)
                    order by 1, 2, 3
                    limit 1
                ) next
            )
            select * from step where step.queued_at is not null
        ) firsts;
    end if;
    if not p_default then
        return;
    end if;

    for state, seconds in select * from onceward.seconds_until_due(p_kind) loop
        if state = 'waiting' and seconds <= p_ahead then
            any_due := true;
        else
            return next;
        end if;
    end loop;
    if not any_due then
        return;
    end if;

    return query
    with recursive due as materialized (
        select of_priority.* from generate_series(10, -10, -1) levels (priority), lateral (
            select coalesce(t.holder, t.subject, '') as holder, t.priority, t.due_at from onceward.tasks t
            where t.kind = p_kind collate "C" and t.state = 'waiting' and t.priority = levels.priority
              and t.due_at <= horizon
            order by t.due_at
            limit p_few
        ) of_priority
        limit p_few
    ),
    step (holder, priority, due_at) as (
        select '' collate "C", (-11)::smallint, null::timestamptz where (select count(*) from due) = p_few
        union all
        select next.* from step, lateral (
            select coalesce(t.holder, t.subject, ''), t.priority, case when t.state = 'waiting' then t.due_at end
            from onceward.tasks t
            where t.kind = p_kind collate "C" and case when t.state = 'waiting' then t.due_at end is not null
              and (coalesce(t.holder, t.subject, ''), t.priority) >= (step.holder, step.priority + 1)
            order by 1, 2, 3
            limit 1
        ) next
    ),
    firsts (holder, priority, tasks, due_at) as (
        select due.holder, due.priority, count(*)::integer, min(due.due_at) from due
        where (select count(*) from due) < p_few
        group by 1, 2
        union all
        select step.holder, step.priority, null, step.due_at from step where step.due_at <= horizon
        union all
        select null, null, null, min(next.due_at) from generate_series(10, -10, -1) levels (priority), lateral (
            select t.due_at from onceward.tasks t
            where t.kind = p_kind collate "C" and t.state = 'waiting' and t.priority = levels.priority
              and t.due_at > horizon
            order by t.due_at
            limit 1
        ) next
    )
    select 'waiting', null, f.holder::text, f.priority, f.tasks, extract(epoch from f.due_at - moment)::float8
    from firsts f
    where f.due_at is not null;
end $$;

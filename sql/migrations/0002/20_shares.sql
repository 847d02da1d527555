-- Tasks are claimed by holder and by size, and may wait in a queue.
alter table onceward.tasks add holder text collate "C", add queue text collate "C", add queued_at timestamptz;

create index tasks_of_holder on onceward.tasks (
    kind, coalesce(holder, subject, ''), priority, (case when state = 'waiting' then due_at end)
) where case when state = 'waiting' then due_at end is not null;

create index tasks_of_queue on onceward.tasks (queue, coalesce(holder, subject, ''), priority, queued_at)
where queue is not null;

create index tasks_unstarted on onceward.tasks (due_at)
where kind = 'execution' and state = 'waiting' and epoch = 0 and schedule_id is not null;

-- What one claim may take of one holder's tasks: an argument of onceward.lock_shares. `Share` in
-- scheduler/worker/shares.py describes the fields.
create type onceward.share as (
    queue      text collate "C",
    holder     text collate "C",
    priority   smallint,
    tasks      integer,
    bytes      bigint,
    may_exceed boolean
);
-- What a task counts for in the budget of memory. `bytes_of` in scheduler/worker/capacity.py gives the same for a history.
-- It returns a table, so that it is inlined: a call for each task would take a tenth of a claim.
create or replace function onceward.task_bytes(p_stream text) returns table (bytes bigint) language sql stable as $$
    select 8192 + sum(case when facts ? 'blobs' then coalesce((facts ->> 'bytes')::bigint, 16777216) else length(data::text) end)::bigint
    from onceward.events
    where stream = p_stream collate "C"
$$;
-- The memory that a task would take from a worker, and whose share that is. It is a function so that a plan that was made
-- on empty tables uses the indexes too.
create or replace function onceward.task_needs(p_stream text, out bytes bigint, out holder text)
language plpgsql stable set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
begin
    select size.bytes, coalesce(t.holder, t.subject, '') into bytes, holder
    from onceward.tasks t, onceward.task_bytes(p_stream) size
    where t.stream = p_stream collate "C";
end $$;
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
-- Locks the first tasks of each share, by priority and then by age, for as long as they fit. A share that `may_exceed`
-- its bytes gets one task of any size, until the claim has taken `p_free_bytes` in all.
create or replace function onceward.lock_shares(
    p_kind text, p_ahead double precision, p_shares onceward.share[], p_free_bytes bigint
)
returns setof text
language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    horizon constant timestamptz := onceward.now() + make_interval(secs => p_ahead);
    enough constant bigint := 8 * 1024 * 1024;  -- reading and parsing more at once would hold up other work
    share onceward.share;
    candidates refcursor;  -- a loop over the query itself would fetch ahead, and so lock more than it takes
    candidate record;
    taken bigint;
begin
    foreach share in array p_shares loop
        open candidates for
        select
            task.stream,
            (select bytes from onceward.task_bytes(task.stream) where share.bytes is not null) as bytes,
            -- The claim would wait for that row. Most are locked here, which is quicker than a call.
            coalesce(
                (select true from onceward.executions where id = onceward.execution_of(task.stream) for no key update skip locked),
                onceward.try_lock_execution(task.stream)
            ) as is_free
        from generate_series(share.priority, -10, -1) levels (priority), lateral (
            select stream from (
                select t.stream from onceward.tasks t
                where share.queue is null and t.kind = p_kind collate "C" and coalesce(t.holder, t.subject, '') = share.holder
                  and t.priority = levels.priority and case when t.state = 'waiting' then t.due_at end <= horizon
                order by case when t.state = 'waiting' then t.due_at end
                for update skip locked
            ) due
            union all
            select stream from (
                select t.stream from onceward.tasks t
                where t.queue = share.queue and coalesce(t.holder, t.subject, '') = share.holder
                  and t.priority = levels.priority
                order by t.queued_at
                for update skip locked
            ) queued
        ) task;
        taken := 0;
        for place in 1 .. share.tasks loop
            fetch candidates into candidate;
            while found and not candidate.is_free loop
                fetch candidates into candidate;
            end loop;
            exit when not found;
            if share.bytes is not null then
                exit when taken + candidate.bytes > share.bytes and not (place = 1 and share.may_exceed and p_free_bytes > 0);
                taken := taken + candidate.bytes;
                p_free_bytes := p_free_bytes - candidate.bytes;
            end if;
            return next candidate.stream;
            exit when taken >= enough;
        end loop;
        close candidates;
    end loop;
end $$;

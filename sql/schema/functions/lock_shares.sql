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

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
    candidates refcursor;
    candidate text;
    bytes bigint;
    taken bigint;
begin
    foreach share in array p_shares loop
        if share.queue is null then
            open candidates for
            select due.stream from generate_series(share.priority, -10, -1) levels (priority), lateral (
                select t.stream from onceward.tasks t
                where t.kind = p_kind collate "C" and coalesce(t.holder, t.subject, '') = share.holder
                  and t.priority = levels.priority and case when t.state = 'waiting' then t.due_at end <= horizon
                order by case when t.state = 'waiting' then t.due_at end
                for update skip locked
            ) due;
        else
            open candidates for
            select queued.stream from generate_series(share.priority, -10, -1) levels (priority), lateral (
                select t.stream from onceward.tasks t
                where t.queue = share.queue and coalesce(t.holder, t.subject, '') = share.holder
                  and t.priority = levels.priority
                order by t.queued_at
                for update skip locked
            ) queued;
        end if;
        taken := 0;
        for place in 1 .. share.tasks loop
            fetch candidates into candidate;
            while found and not onceward.try_lock_execution(candidate) loop  -- the claim would wait for that row
                fetch candidates into candidate;
            end loop;
            exit when not found;
            if share.bytes is not null then
                bytes := onceward.task_bytes(candidate);
                exit when taken + bytes > share.bytes and not (place = 1 and share.may_exceed and p_free_bytes > 0);
                taken := taken + bytes;
                p_free_bytes := p_free_bytes - bytes;
            end if;
            return next candidate;
            exit when taken >= enough;
        end loop;
        close candidates;
    end loop;
end $$;

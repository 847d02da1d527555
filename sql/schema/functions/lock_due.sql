-- Serves the claim of a suspect and the reaper (running, whose due time is the end of the lease). Uses tasks_due
-- once for each priority, highest first, and stops when it has enough.
create or replace function onceward.lock_due(p_kind text, p_state text, p_ahead double precision, p_limit integer)
returns table (stream text, epoch integer, owner text)
language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
begin
    return query
    select due.* from generate_series(10, -10, -1) levels (priority),
    lateral (
        select t.stream::text, t.epoch, t.owner from onceward.tasks t
        where t.kind = p_kind collate "C" and t.state = p_state collate "C" and t.priority = levels.priority
          and t.due_at <= onceward.now() + make_interval(secs => p_ahead)
          and (p_state = 'running' or onceward.try_lock_execution(t.stream))  -- a claim would wait for that row
        order by t.due_at
        limit p_limit
        for update skip locked
    ) due
    limit p_limit;
end $$;

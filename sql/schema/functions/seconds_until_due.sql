-- How long until the next waiting task, and the next suspect, of a kind falls due. It is a function so that it keeps one
-- plan, which the settings make independent of how full the table was at the time.
create or replace function onceward.seconds_until_due(p_kind text)
returns table (state text, seconds double precision)
language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
begin
    return query
    select claimable.state, extract(epoch from min(next.due_at) - onceward.now())::float8
    from (values ('waiting'), ('suspect')) claimable (state), generate_series(10, -10, -1) levels (priority),
    lateral (
        select t.due_at from onceward.tasks t
        where t.kind = p_kind collate "C" and t.state = claimable.state and t.priority = levels.priority
          and t.due_at is not null
        order by t.due_at
        limit 1
    ) next
    group by claimable.state;
end $$;

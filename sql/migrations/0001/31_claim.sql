-- These are functions so that each keeps one plan, which must not depend on how full the tables were when it was made.

create function onceward.seconds_until_due(p_kind text)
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

-- Serves claims (waiting, suspect) and the reaper (running, whose due time is the end of the lease). Uses tasks_due
-- once for each priority, highest first, and stops when it has enough.
create function onceward.lock_due(p_kind text, p_state text, p_ahead double precision, p_limit integer)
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
        order by t.due_at
        limit p_limit
        for update skip locked
    ) due
    limit p_limit;
end $$;

-- Claims tasks that the caller has locked, and gives their histories in the same order.
create function onceward.claim(p_instance text, p_streams text[], p_lease_seconds double precision)
returns setof onceward.events
language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    claim onceward.write;
    writes onceward.write[];
    entries onceward.entry[];
begin
    if p_streams = '{}' then
        return;
    end if;

    claim.needs_task := true;
    claim.task_state := 'running';
    claim.task_in := p_lease_seconds;
    claim.entry_count := 1;
    for n in 1 .. cardinality(p_streams) loop
        claim.append := n;
        claim.stream := p_streams[n];
        writes[n] := claim;
        entries[n] := (n, 1, 'task.claimed', 1, false, '{}', '{}')::onceward.entry;
    end loop;
    perform onceward.append(p_instance, writes, entries);

    return query
    select history.* from unnest(p_streams) claimed (stream),
    lateral (select * from onceward.events e where e.stream = claimed.stream collate "C" order by e.seq offset 0) history;
end $$;

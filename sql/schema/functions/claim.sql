-- Claims tasks that the caller has locked, and gives their histories in the same order.
create or replace function onceward.claim(p_instance text, p_streams text[], p_lease_seconds double precision)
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

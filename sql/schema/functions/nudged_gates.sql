-- The gates after `p_after` that have nudges and are neither paused nor full. It skips from gate to gate in the index.
create or replace function onceward.nudged_gates(p_after text, p_limit integer)
returns table (name text, shut_seconds double precision)
language plpgsql stable
set plan_cache_mode = force_generic_plan
set enable_seqscan = off
set jit = off
as $$
begin
    return query
    with recursive nudged (gate) as (
        (select n.gate from onceward.nudges n where n.gate > p_after order by n.gate limit 1)
        union all
        select (select n.gate from onceward.nudges n where n.gate > nudged.gate order by n.gate limit 1)
        from nudged
        where nudged.gate is not null
    )
    select nudged.gate::text, coalesce(extract(epoch from g.shut_until - onceward.now())::float8, 0)
    from nudged
    left join lateral (select * from onceward.gates g where g.name = nudged.gate limit 1) g on true
    where nudged.gate is not null and g.paused is not true
      and case when g.concurrency is null or g.per_key then true
               else g.concurrency > (select count(distinct t.position) from onceward.queue_at(g.name, null, true, null) t)
          end
    limit p_limit;
end $$;

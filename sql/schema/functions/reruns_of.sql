-- The other executions that run the same failure again: all that descend from the original, through retries of retries too.
-- A fork is the original of its own retries. `place` gives their order, and is negative for those before this one.
create or replace function onceward.reruns_of(p_id bigint) returns table (id bigint, status text, place bigint)
language sql stable rows 3
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
    with recursive originals (id, depth) as (
        select p_id, 0
        union all
        select first.retry_of::bigint, depth + 1 from originals o, lateral (
            select facts ->> 'retry_of' as retry_of from onceward.events where stream = 'execution:' || o.id and seq = 1 offset 0
        ) first
        where case when first.retry_of is not null then not onceward.is_fork(o.id) end
    ),
    family (id, event_id) as (
        (select id, 0::bigint from originals order by depth desc limit 1)
        union all
        select onceward.execution_of(rerun.stream), rerun.id from family f, lateral (
            select stream, id from onceward.events where facts ->> 'retry_of' = f.id::text offset 0
        ) rerun
    )
    select f.id, (select status from onceward.executions x where x.id = f.id),
           event_id - (select event_id from family where id = p_id)
    from family f where f.id <> p_id and event_id > 0
$$;

-- How many of the instants of a `run.missed` with these facts have an execution all the same, as after a backfill.
create or replace function onceward.made_up(p_schedule text, p_miss jsonb) returns bigint language sql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set jit = off
as $$
    select count(*) from (
        select from onceward.events
        where type in ('run.started', 'run.duplicate', 'run.missed') and schedule_id = p_schedule
          and coalesce(facts -> 'count' > '1', false) = false
          and coalesce(facts ->> 'instant', facts ->> 'to') collate "C" between p_miss ->> 'from' and p_miss ->> 'to'
          and type || '' = 'run.started' and stream !~ ':manual-'
        order by coalesce(facts ->> 'instant', facts ->> 'to') collate "C"
        limit (p_miss ->> 'count')::bigint
    ) started
$$;

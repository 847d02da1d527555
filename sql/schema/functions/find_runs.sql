-- The ids of events among which are a schedule's latest `p_limit` runs in a period, which does not include its end.
create or replace function onceward.find_runs(p_schedule text, p_since text, p_until text, p_limit integer) returns setof bigint
language sql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set jit = off
as $$
    select decided.id from (values (false, p_until), (true, '~')) range (is_span, ends_by), lateral (
        select id from onceward.events
        where type in ('run.started', 'run.duplicate', 'run.missed') and schedule_id = p_schedule
          and coalesce(facts -> 'count' > '1', false) = range.is_span
          and coalesce(facts ->> 'instant', facts ->> 'to') collate "C" between p_since and range.ends_by
          and coalesce(facts ->> 'instant', facts ->> 'from') collate "C" < p_until
        order by coalesce(facts ->> 'instant', facts ->> 'to') collate "C" desc
        limit p_limit
    ) decided
    union all
    select planned.id from onceward.tasks t, lateral (
        select id from onceward.events
        where stream = t.stream and type || '' = 'run.planned'
          and (facts ->> 'instant') collate "C" >= p_since and (facts ->> 'instant') collate "C" < p_until
        order by seq desc
        limit p_limit
    ) planned
    where t.kind = 'run' and t.schedule_id = p_schedule
$$;

-- The first or last `p_limit` ids from `p_low` to `p_high` that snapshot `reading` sees, that `seen` did not, and that
-- pass the filter. The settings leave the planner no choice but the index that gives each statement its order.
create or replace function onceward.find_events(p onceward.search, p_low bigint, p_high bigint, p_limit integer, p_last boolean)
returns bigint[]
language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set enable_incremental_sort = off
set jit = off
as $$
declare
    short_scan constant integer := 2048;
    direction constant text := case when p_last then 'desc' else 'asc' end;
    matching constant text := $sql$
        select e.id from onceward.events e
        where e.id between $2 and $3
          and (e.id <= (select settled_id from onceward.era) or pg_visible_in_snapshot(e.txn, $1.reading::pg_snapshot))
          and ($1.seen is null or not pg_visible_in_snapshot(e.txn, $1.seen::pg_snapshot))
          and ($1.subject is null or e.subject = $1.subject)
          and ($1.schedule_id is null or e.schedule_id = $1.schedule_id)
          and ($1.types is null or e.type like any ($1.types))
          and ($1.since is null or e.at >= $1.since)
          and ($1.until is null or e.at < $1.until)
    $sql$;
    by_id constant text := format('select array(%s order by e.id %s limit $4)', matching, direction);
    -- A log that release 0.1.0 began is indexed by single ids until onceward.index_replacements is through.
    in_blocks constant boolean := p.schedule_id is null
        and exists (select from pg_index where indexrelid = to_regclass('onceward.events_by_range') and indisvalid);
    -- The first ids of a range, which end with a whole block and are then sorted. The count is left to fill in.
    -- With a plain `=` for the type, the primary key would give the order too.
    of_range constant text := format(
        $sql$
            select id from (
                %1$s and e.type = any (array[range.type]) and %2$s = range.owner and %3$s
                order by e.type %5$s, %4$s %5$s fetch first (%%1$s) rows with ties
            ) blocks order by id %5$s limit %%1$s
        $sql$,
        matching,
        case when p.schedule_id is null then $sql$coalesce(e.subject, '')$sql$ else 'e.schedule_id' end,
        case when in_blocks then 'e.id >> 8 between $2 >> 8 and $3 >> 8' else 'true' end,
        case when in_blocks then 'e.id >> 8' else 'e.id' end,
        direction
    );
    ids bigint[];
    head record;
begin
    if p.stream is not null then
        execute format('select array(%s and e.stream = $1.stream order by e.seq %s limit $4)', matching, direction)
        into ids using p, p_low, p_high, p_limit;
        return ids;
    end if;

    if p.schedule_id is not null and p.subject is not null then
        perform from onceward.events
        where schedule_id = any (array[p.schedule_id]) and subject = p.subject and (seq = 1 or epoch is null)
        order by schedule_id limit 1;
        if not found then
            return '{}';
        end if;
    end if;

    if (p.since is not null or p.until is not null) and p_high - p_low > short_scan then
        select greatest(p_low, low), least(p_high, high) into p_low, p_high
        from onceward.ids_in_period(coalesce(p.since, '-infinity'), coalesce(p.until, 'infinity'), p_low, p_high);
    end if;

    if p_high - p_low <= short_scan or num_nonnulls(p.subject, p.schedule_id, p.types) = 0 then
        execute by_id into ids using p, p_low, p_high, p_limit;
        return ids;
    end if;

    -- What is common fills a page from the nearest events, with no need to visit each subject's range.
    execute by_id into ids using p,
        case when p_last then p_high - short_scan else p_low end, case when p_last then p_high else p_low + short_scan end, p_limit;
    if cardinality(ids) = p_limit then
        return ids;
    end if;

    -- The page starts as the first event of each range. A range is read on only if its second would improve on that.
    ids := null;
    for head in execute format($sql$
        select *, array_agg(two[1]) over (order by two[1] %2$s rows between unbounded preceding and unbounded following) firsts
        from (
            select * from onceward.event_ranges($1.types, $1.subject, $1.schedule_id) range,
            lateral (select array(%1$s) as two offset 0) peek
            where two <> '{}' order by two[1] %2$s limit $4
        ) heads
    $sql$, format(of_range, 2), direction) using p, p_low, p_high, p_limit loop
        ids := coalesce(ids, head.firsts);
        if cardinality(ids) = p_limit then
            if p_last then p_low := ids[p_limit]; else p_high := ids[p_limit]; end if;
        end if;
        if head.two[2] between p_low and p_high then
            execute format(
                'select array(select unnest($5) as id union '
                'select e.id from (select $6 as type, $7 as owner) range, lateral (%s) e order by id %s limit $4)',
                format(of_range, '$4'), direction
            ) into ids using p, p_low, p_high, p_limit, ids,
                head.type::text collate "default", head.owner::text collate "default";
        end if;
    end loop;
    return coalesce(ids, '{}');
end $$;

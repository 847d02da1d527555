-- A lane is the events of one type that belong to one subject, or to one schedule, in the order of their ids. Every
-- filter is a merge of lanes, so one index serves a type, a subject and both, however rare their events are.
create index events_by_subject on onceward.events (type, coalesce(subject, ''), id);
create index events_by_schedule on onceward.events (type, schedule_id, id) where schedule_id is not null;

-- Which subjects a schedule has had. A stream with a task keeps its subject, and its first event as long as any.
create index events_of_pairs on onceward.events (schedule_id, subject)
where schedule_id is not null and (seq = 1 or epoch is null);

-- Times rise with ids only roughly, so each block of 16,384 ids is asked whether it has any in a period. Unlike BRIN,
-- this stays exact once retention has mixed old and new rows on a page. The events of one commit share an entry.
create index events_by_time on onceward.events ((id >> 14), at);

-- scheduler/log/tail.py describes the fields.
create type onceward.search as (
    stream      text collate "C",
    subject     text collate "C",
    schedule_id text collate "C",
    types       text[] collate "C",  -- patterns for LIKE
    since       timestamptz,
    until       timestamptz,
    seen        text,
    reading     text
);

-- The first or last `p_limit` ids from `p_low` to `p_high` that snapshot `reading` sees, that `seen` did not, and that
-- pass the filter. The settings leave the planner no choice but the index that gives each statement its order.
create function onceward.find_events(p onceward.search, p_low bigint, p_high bigint, p_limit integer, p_last boolean)
returns bigint[]
language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set enable_incremental_sort = off
set jit = off
as $$
declare
    glance constant integer := 2048;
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
    in_turn constant text := format('select array(%s order by e.id %s limit $4)', matching, direction);
    -- With a plain `=` for the type, the primary key would give the order too.
    of_lane constant text := format(
        '%1$s and e.type = any (array[lane.type]) and %2$s = lane.owner order by e.type %3$s, e.id %3$s',
        matching, case when p.schedule_id is null then $sql$coalesce(e.subject, '')$sql$ else 'e.schedule_id' end, direction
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

    if (p.since is not null or p.until is not null) and p_high - p_low > glance then
        select greatest(p_low, low), least(p_high, high) into p_low, p_high
        from onceward.ids_in_period(coalesce(p.since, '-infinity'), coalesce(p.until, 'infinity'), p_low, p_high);
    end if;

    if p_high - p_low <= glance or num_nonnulls(p.subject, p.schedule_id, p.types) = 0 then
        execute in_turn into ids using p, p_low, p_high, p_limit;
        return ids;
    end if;

    -- What is common fills a page from the nearest events, with no need to visit each subject's lane.
    execute in_turn into ids using p,
        case when p_last then p_high - glance else p_low end, case when p_last then p_high else p_low + glance end, p_limit;
    if cardinality(ids) = p_limit then
        return ids;
    end if;

    -- The page starts as the first event of each lane. A lane is read on only if its second would improve on that.
    ids := null;
    for head in execute format($sql$
        select *, array_agg(two[1]) over (order by two[1] %2$s rows between unbounded preceding and unbounded following) firsts
        from (
            select * from onceward.lanes($1) lane, lateral (select array(%1$s limit 2) as two offset 0) peek
            where two <> '{}' order by two[1] %2$s limit $4
        ) heads
    $sql$, of_lane, direction) using p, p_low, p_high, p_limit loop
        ids := coalesce(ids, head.firsts);
        if cardinality(ids) = p_limit then
            if p_last then p_low := ids[p_limit]; else p_high := ids[p_limit]; end if;
        end if;
        if head.two[2] between p_low and p_high then
            execute format(
                'select array(select unnest($5) as id union '
                'select e.id from (select $6 as type, $7 as owner) lane, lateral (%s limit $4) e order by id %s limit $4)',
                of_lane, direction
            ) into ids using p, p_low, p_high, p_limit, ids,
                head.type::text collate "default", head.owner::text collate "default";
        end if;
    end loop;
    return coalesce(ids, '{}');
end $$;

-- Skips along events_by_subject from one type, and one subject, to the next.
create function onceward.lanes(p onceward.search) returns table (type text, owner text) language sql stable as $$
    with recursive types (type) as (
        (select e.type from onceward.events e order by e.type limit 1)
        union all
        select (select e.type from onceward.events e where e.type > t.type order by e.type limit 1)
        from types t where t.type is not null
    ),
    lanes (type, owner) as (
        select t.type, coalesce(p.schedule_id, p.subject, '') from types t
        where t.type like any (coalesce(p.types, '{%}'))
        union all
        select l.type, (
            select coalesce(e.subject, '') from onceward.events e
            where e.type = l.type and coalesce(e.subject, '') > l.owner
            order by 1 limit 1
        )
        from lanes l where l.owner is not null and p.schedule_id is null and p.subject is null
    )
    select l.type, l.owner from lanes l where l.owner is not null
$$;

-- The least and the greatest id that an event of the period has, looking at the blocks from `p_low` to `p_high`.
create function onceward.ids_in_period(p_since timestamptz, p_until timestamptz, p_low bigint, p_high bigint)
returns table (low bigint, high bigint) language sql stable as $$
    with recursive blocks (number) as (
        select p_low >> 14
        union all
        select (select id >> 14 from onceward.events where id >> 14 > b.number order by 1 limit 1)
        from blocks b where b.number < p_high >> 14
    ),
    hit as (
        select min(b.number) as first, max(b.number) as last from blocks b,
        lateral (select from onceward.events where id >> 14 = b.number and at >= p_since and at < p_until limit 1) e
    )
    select coalesce(min(e.id), p_high + 1), coalesce(max(e.id), 0)
    from hit join onceward.events e on e.id >> 14 = any (array[first, last]) and e.at >= p_since and e.at < p_until
$$;

-- The ranges (see tables/events.sql) that a filter names. `owner` is a subject or a schedule, and `p_types` are patterns
-- for LIKE. It skips along events_by_range from one type, and one subject, to the next.
create or replace function onceward.event_ranges(p_types text[], p_subject text, p_schedule_id text)
returns table (type text, owner text) language sql stable as $$
    with recursive types (type) as (
        (select e.type from onceward.events e order by e.type limit 1)
        union all
        select (select e.type from onceward.events e where e.type > t.type order by e.type limit 1)
        from types t where t.type is not null
    ),
    ranges (type, owner) as (
        select t.type, coalesce(p_schedule_id, p_subject, '') collate "C" from types t
        where t.type like any (coalesce(p_types, '{%}'))
        union all
        select r.type, (
            select coalesce(e.subject, '') from onceward.events e
            where e.type = r.type and coalesce(e.subject, '') > r.owner
            order by 1 limit 1
        )
        from ranges r where r.owner is not null and p_schedule_id is null and p_subject is null
    )
    select r.type, r.owner from ranges r where r.owner is not null
$$;

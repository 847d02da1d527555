-- The least and the greatest id that an event of the period has, looking at the blocks from `p_low` to `p_high`.
create or replace function onceward.ids_in_period(p_since timestamptz, p_until timestamptz, p_low bigint, p_high bigint)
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

-- Instances rebuild bloated indexes, and replace events_by_subject with a smaller one, without holding up writers.
-- What instances know of each index, and which one they are working on. onceward.next_index_step keeps it.
create table onceward.index_upkeep (
    name          text collate "C" primary key,
    bytes_per_row double precision not null default 128,  -- the least that was seen; the default is a generous guess
    busy_until    timestamptz not null default '-infinity',  -- until then, no instance begins work on any index
    failed_at     timestamptz not null default '-infinity'   -- also while a try is under way, since it may be cut off
);
-- The next step in replacing an index of release 0.1.0. The migration takes these steps itself only if the log is small.
create or replace function onceward.index_replacements() returns table (name text, statement text)
language sql stable as $$
    select 'events_by_range', case (select indisvalid from pg_index where indexrelid = to_regclass('onceward.events_by_range'))
        when true then 'drop index concurrently if exists onceward.events_by_subject'
        when false then 'drop index concurrently if exists onceward.events_by_range'
        else 'create index concurrently events_by_range on onceward.events (type, coalesce(subject, ''''), (id >> 8))'
    end
    where to_regclass('onceward.events_by_subject') is not null
$$;
-- The statement that the caller should now run on an index, if any. Such statements cannot be part of a transaction,
-- and a pooler keeps no session's locks, so the turn is a time in a row. Once begun, the statement's own lock extends it.
create or replace function onceward.next_index_step(p_least_waste bigint, p_old_snapshot interval, p_retry_after interval)
returns table (name text, statement text)
language plpgsql
as $$
#variable_conflict use_column
declare
    page constant bigint := current_setting('block_size');
    ours constant oid[] := array(
        select oid from pg_class where relnamespace = 'onceward'::regnamespace and relkind = 'r' and pg_has_role(relowner, 'usage')
    );
    step record;
begin
    if not pg_try_advisory_xact_lock(hashtextextended('onceward.index_upkeep', 0)) then
        return;
    end if;
    if exists (select from onceward.index_upkeep where busy_until > onceward.now())
        or exists (  -- autovacuum has no user, and gives way
            select from pg_locks l join pg_stat_activity a using (pid)
            where l.mode = 'ShareUpdateExclusiveLock' and l.relation = any (ours) and a.usename is not null
              and a.datname = current_database()
        )
        or exists (  -- a build would wait for it, and keep the rows that it can see
            select from pg_stat_activity
            where datname = current_database() and usename is not null and backend_xmin is not null
              and coalesce(clock_timestamp() - xact_start > p_old_snapshot, age(backend_xmin) > 1000)
        )
    then
        return;
    end if;

    -- Vacuum and analyze note an index's pages and rows together, so their ratio holds however old it is.
    insert into onceward.index_upkeep (name, bytes_per_row)
    select c.relname, c.relpages * page / c.reltuples
    from pg_index i join pg_class c on c.oid = i.indexrelid
    left join onceward.index_upkeep k on k.name = c.relname
    where i.indrelid = any (ours) and i.indisvalid and c.reltuples >= 10000
      and c.relpages * page / nullif(c.reltuples, 0) < coalesce(k.bytes_per_row, 128)
    on conflict (name) do update set bytes_per_row = excluded.bytes_per_row;

    with indexes as (
        select c.relname::text as name, i.indisvalid, c.relpages * page as bytes, t.relpages * page as table_bytes,
               greatest(c.reltuples, 0) * coalesce(k.bytes_per_row, 128) as needed
        from pg_index i join pg_class c on c.oid = i.indexrelid join pg_class t on t.oid = i.indrelid
        left join onceward.index_upkeep k on k.name = c.relname
        where i.indrelid = any (ours)
    ),
    steps (rank, waste, name, statement) as (
        -- What a rebuild leaves when it is cut off
        select 1, 0, name, format('drop index concurrently if exists onceward.%I', name) from indexes
        where not indisvalid and name ~ '_cc(new|old)\d*$'
        union all
        select 2, 0, name, statement from onceward.index_replacements()
        union all
        -- An index in use is up to half empty. A rebuild reads the whole table, so the gain must be worth that.
        select 3, bytes - needed, name, format('reindex index concurrently onceward.%I', name) from indexes
        where indisvalid and bytes > 3 * needed and bytes - needed > greatest(p_least_waste, table_bytes / 100)
    )
    select s.name, s.statement into step
    from steps s left join onceward.index_upkeep k on k.name = s.name collate "C"
    where starts_with(s.statement, 'drop') or coalesce(k.failed_at, '-infinity') <= onceward.now() - p_retry_after
    order by s.rank, s.waste desc
    limit 1;
    if not found then
        return;
    end if;

    insert into onceward.index_upkeep (name) values (step.name) on conflict do nothing;
    update onceward.index_upkeep
    set busy_until = onceward.now() + interval '30 seconds',
        failed_at = case when starts_with(step.statement, 'drop') then failed_at else onceward.now() end
    where name = step.name;
    return query select step.name::text, step.statement::text;
end $$;

do $$
declare
    step text;
begin
    while pg_relation_size('onceward.events') < 16 * 1024 * 1024 loop
        select statement into step from onceward.index_replacements();
        exit when not found;
        execute replace(step, ' concurrently', '');
    end loop;
end $$;

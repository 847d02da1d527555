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

-- name: next_step
select * from onceward.next_index_step($1, $2, $3)

-- name: note_step
-- An index that was just built is as small as it can be, so it is never rebuilt twice for nothing.
with built as (
    select relpages * current_setting('block_size')::float8 / reltuples as bytes_per_row from pg_class
    where not starts_with($2, 'drop') and oid = to_regclass('onceward.' || quote_ident($1)) and reltuples >= 100
)
update onceward.index_upkeep
set busy_until = onceward.now() + make_interval(secs => $3),
    bytes_per_row = coalesce((select bytes_per_row from built), bytes_per_row),
    failed_at = case when starts_with($2, 'drop') then failed_at else '-infinity' end
where name = $1

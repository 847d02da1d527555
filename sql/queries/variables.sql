-- name: all
select * from onceward.variables

-- name: list
select * from onceward.variables where key > $1 and (not $3 or value = '') order by key limit $2

-- name: take_turn
select pg_advisory_xact_lock(hashtextextended('onceward.variables', 0))

-- name: save
insert into onceward.variables (id, key, value) values ($1, $2, $3)
on conflict (id) do update set key = excluded.key, value = excluded.value

-- name: delete
with forgotten as (delete from onceward.applied where kind = 'variable' and id = $1)
delete from onceward.variables where id = $1

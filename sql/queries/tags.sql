-- name: list
select * from onceward.tags where name > $1 order by name limit $2

-- name: find
select * from onceward.tags where id = $1

-- name: create
insert into onceward.tags (name) values ($1) returning *

-- name: rename
update onceward.tags set name = $2, updated_at = onceward.now() where id = $1 returning *

-- name: delete
delete from onceward.tags where id = $1 returning *

-- name: lock
select id from onceward.tags where id = any ($1::text[]) for key share

-- name: create_missing
insert into onceward.tags (name) select unnest($1::text[]) order by 1
on conflict (name) do update set name = excluded.name
returning id

-- name: assign
with removed as (delete from onceward.workflow_tags where workflow_id = $1 and tag_id <> all ($2::text[]))
insert into onceward.workflow_tags select $1, unnest($2::text[]) on conflict do nothing

-- name: create
insert into onceward.credentials (id, name, type, key_id, sealed) values ($1, $2, $3, $4, $5) returning *

-- name: lock
select * from onceward.credentials where id = $1 for update

-- name: lock_under_other_keys
select * from onceward.credentials where key_id <> $1 order by id for update

-- name: update
update onceward.credentials set name = $2, type = $3, key_id = $4, sealed = $5, updated_at = onceward.now()
where id = $1
returning *

-- name: delete
delete from onceward.credentials where id = $1

-- name: by_id_or_name
select * from onceward.credentials where id = $1 or name = $2

-- name: list
select id, name, type, created_at, updated_at from onceward.credentials where id > $1 order by id limit $2

-- name: under_none_of
select name from onceward.credentials where key_id <> all ($1::text[]) order by name

-- name: database_key
select key_id from onceward.encryption_key

-- name: offer_key
insert into onceward.encryption_key (key_id) values ($1) on conflict do nothing

-- name: replace_key
insert into onceward.encryption_key (key_id) values ($1) on conflict (only_row) do update set key_id = $1

-- name: claim_renewal
-- $3 is a holder that has gone silent, and may be replaced.
update onceward.credentials set renewer = $2, renewer_seen_at = onceward.now()
where id = $1 and (renewer is null or renewer = $2 or (renewer = $3 and renewer_seen_at < onceward.now() - $4::interval))
returning *

-- name: silent_renewer
select case when renewer_seen_at < onceward.now() - $2::interval then renewer end as renewer
from onceward.credentials
where id = $1

-- name: keep_renewal
update onceward.credentials set renewer_seen_at = onceward.now() where id = $1 and renewer = $2

-- name: end_renewal
update onceward.credentials set renewer = null, renewer_seen_at = null where id = $1 and renewer = $2

-- name: store_token
update onceward.credentials set sealed = $2, problem = null where id = $1

-- name: report
update onceward.credentials set problem = $2 where id = $1

-- name: in_trouble
select id, name, problem from onceward.credentials where problem is not null order by name, id limit $1

-- name: by_name
select * from onceward.credentials order by problem is null, name, id offset $1 limit $2

-- name: lock_all
-- Nodes can still read them.
lock onceward.credentials in exclusive mode

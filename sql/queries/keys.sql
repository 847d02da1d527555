-- name: create_if_absent
insert into onceward.api_keys (name, digest, role, read_only, workflows) values ($1, $2, $3, $3::text <> 'admin', $4)
on conflict (name) do nothing
returning *

-- name: lock
select * from onceward.api_keys where name = $1 for update

-- name: revoke
update onceward.api_keys set revoked_at = onceward.now() where name = $1 returning *

-- name: live_by_digest
select * from onceward.api_keys where digest = $1 and revoked_at is null

-- name: live_by_name
select * from onceward.api_keys where name = $1 and revoked_at is null

-- name: list
select * from onceward.api_keys where name > $1 order by name limit $2

-- name: begin
with expired as (delete from onceward.sign_ins where expires_at <= onceward.now())
insert into onceward.sign_ins (digest, credential_id, redirect_uri, verifier, actor, needs_login, expires_at)
select $1, id, $3, $4, $5, $6, onceward.now() + $7::interval from onceward.credentials where id = $2 for key share
returning expires_at

-- name: find
select * from onceward.sign_ins where digest = $1 and expires_at > onceward.now()

-- name: take
update onceward.sign_ins set taken = true where digest = $1 and not taken returning taken

-- name: end
update onceward.sign_ins set outcome = $2, verifier = null where digest = $1

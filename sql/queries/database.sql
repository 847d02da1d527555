-- name: begin
-- A process that freezes inside a transaction must not keep its locks. Set here because a pooler shares sessions.
begin isolation level read committed; set local idle_in_transaction_session_timeout = '5s'

-- name: begin_snapshot
begin isolation level repeatable read read only

-- name: commit
commit

-- name: rollback
rollback

-- name: session
select pg_backend_pid() as pid, current_setting('transaction_read_only')::boolean as read_only

-- name: now
select extract(epoch from onceward.now())::float8

-- name: prepare_migration
-- The lock makes instances that start together take turns.
select pg_advisory_xact_lock(hashtextextended('onceward.migrations', 0));
set local client_min_messages = warning;
do $$ begin
    if to_regnamespace('onceward') is null then create schema onceward; end if;
end $$;
create table if not exists onceward.migrations (
    version    integer primary key,
    applied_at timestamptz not null default now()
)

-- name: applied_migrations
select version from onceward.migrations

-- name: note_migration
insert into onceward.migrations (version) values ($1)

-- name: notify
select pg_notify($1, payload) from unnest($2::text[]) payload

-- name: leave_hints
-- Only the last thousand are kept. Instances with a direct connection listen instead.
with sent as (
    insert into onceward.hints (message) select unnest($2::text[]) returning id, message
),
pruned as (
    delete from onceward.hints
    where id in (
        select id from onceward.hints
        where id between (select min(id) - 2000 from sent) and (select max(id) - 1000 from sent)
        for update skip locked
    )
)
select pg_notify($1, message) from sent

-- name: hints_after
select coalesce(max(id), 0) as last_id, array(select message from onceward.hints where id > $1) as messages
from onceward.hints

-- name: is_migrated
select to_regclass('onceward.events') is not null

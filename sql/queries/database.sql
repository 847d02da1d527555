-- name: begin
-- A process that freezes inside a transaction must not keep its locks. Set here because a pooler shares sessions.
begin isolation level read committed; set local idle_in_transaction_session_timeout = '5s'

-- name: limit_idleness
select set_config('idle_in_transaction_session_timeout', $1, true)

-- name: begin_snapshot
begin isolation level repeatable read read only

-- name: commit
commit

-- name: rollback
rollback

-- name: session
select pg_backend_pid() as pid, current_setting('transaction_read_only')::boolean as read_only

-- name: watch_client
-- Or else a statement that was given up on would keep its session for as long as it runs or waits for a lock.
-- Cancelling it is no way out: that would reveal a commit which no standby has confirmed.
set client_connection_check_interval = '1s'

-- name: commit_synchronously
-- The one stronger value stays. Behind a pooler, the triggers of the same name do this for each transaction.
select set_config('synchronous_commit', 'on', false) where current_setting('synchronous_commit') <> 'remote_apply'

-- name: now
select extract(epoch from onceward.now())::float8

-- name: prepare_migration
-- The lock makes instances that start together take turns.
select pg_advisory_xact_lock(hashtextextended('onceward.migrations', 0));
set local client_min_messages = warning;
set local lock_timeout = '500ms';
do $$ begin
    if to_regnamespace('onceward') is null then create schema onceward; end if;
    if to_regclass('onceward.migrations') is null then
        create table onceward.migrations (
            version    integer primary key,
            needs      integer not null,
            applied_at timestamptz not null default now()
        );
    end if;
    if not exists (select from pg_attribute where attrelid = 'onceward.migrations'::regclass and attname = 'checksum') then
        -- Release 0.1.0 kept none. This is the checksum of the one migration that it applied.
        alter table onceward.migrations
        add column checksum text not null default '8d3d13c3433ae94cf17b4345d64f1fb05bdddbe597b4969bc45eca4cb267b484';
        alter table onceward.migrations alter column checksum drop default;
    end if;
end $$

-- name: applied_migrations
-- A command reads this without migrating, so the table may be release 0.1.0's, which has no column for checksums.
select version, needs, to_jsonb(m) ->> 'checksum' as checksum from onceward.migrations m

-- name: note_migration
insert into onceward.migrations (version, needs, checksum) values ($1, $2, $3)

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
select coalesce(max(id), 0) as last_id, array(select message from onceward.hints where id > $1 order by id) as messages
from onceward.hints

-- name: is_migrated
select to_regclass('onceward.events') is not null

-- name: major_version
select current_setting('server_version_num')::integer / 10000

-- name: evict_silent
-- Only Onceward's own sessions, and only while they hold locks and Postgres waits for them. A role may end its own.
with silent as materialized (
    select pid, client_addr from pg_stat_activity a
    where datname = current_database() and usename = current_user and application_name ~ '^onceward( |$)'
      and xact_start is not null and wait_event in ('ClientRead', 'ClientWrite')
      and state_change < clock_timestamp() - make_interval(secs => $1)
      and (backend_xid is not null or exists (select from pg_locks l where l.pid = a.pid and l.locktype = 'advisory'))
)
select pid, host(client_addr) as client from silent where pg_terminate_backend(pid)

-- name: old_snapshot
select * from (
    select pid, usename::text as role, application_name as application,
           extract(epoch from clock_timestamp() - xact_start)::integer as seconds,
           greatest(age(backend_xmin), age(backend_xid)) as transactions
    from pg_stat_activity
    where pid <> pg_backend_pid() and usename is not null
      and (backend_xid is not null or backend_xmin is not null and coalesce(datname = current_database(), true))
) holders
where make_interval(secs => seconds) > $1 or transactions > $2
order by transactions desc, seconds desc nulls last
limit 1

-- name: connections_allowed
select current_setting('max_connections')::integer - current_setting('superuser_reserved_connections')::integer

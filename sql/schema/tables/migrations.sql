-- The migrations that have been applied. `database.prepare_migration` creates this table, before the first of them.
create table onceward.migrations (
    version    integer primary key,
    needs      integer not null,  -- a release that does not know this migration must not run
    applied_at timestamptz not null default now(),
    checksum   text not null      -- SHA-256 of its script
);

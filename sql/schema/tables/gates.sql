-- A gate is where tasks queue for a limit. One without a row has none, except that a gate for overlap lets one task
-- through at a time.
create table onceward.gates (
    name         text collate "C" primary key,
    concurrency  integer,
    per_key      boolean not null default false,
    rate_limit   integer,
    rate_seconds double precision,
    paused       boolean not null default false,
    shut_until   timestamptz  -- only saves looking: the rate allows nothing sooner
);

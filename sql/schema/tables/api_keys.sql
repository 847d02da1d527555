-- A revoked key keeps its row, so that a name in the log only ever means one key.
create table onceward.api_keys (
    name       text collate "C" primary key,
    digest     bytea not null unique,  -- SHA-256 of 256 random bits, which needs neither salt nor stretching
    read_only  boolean not null,  -- all that release 0.1.0 goes by, so it is false only for an admin
    created_at timestamptz not null default onceward.now(),
    revoked_at timestamptz,
    role       text,  -- null if release 0.1.0 made the key
    workflows  text[]  -- null for all
);

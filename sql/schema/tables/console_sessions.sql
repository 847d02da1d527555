-- Who is logged in to the console. A row is of no use without the cookie whose digest it holds.
create table onceward.console_sessions (
    digest     bytea primary key,
    key_name   text collate "C" not null,
    seal       bytea not null,  -- ties a session of the key `default` to the ONCEWARD_API_KEY of the time
    expires_at timestamptz not null
);

-- What onceward.start and onceward.send have asked for, until an instance has put it in the log. A caller's transaction
-- may stay open for hours, so there is no foreign key, no unique key of theirs and no trigger that could make others wait.
create table onceward.requests (
    id           bigint primary key default nextval('onceward.message_ids'),  -- a message keeps it
    requested_at timestamptz not null default onceward.now(),
    start_at     timestamptz,
    taken_until  timestamptz,                -- an instance is at it
    refused_at   timestamptz,
    bytes        integer not null,
    workflow_id  text collate "C" not null,  -- empty for a message
    name         text,                       -- of a message
    key          text not null,
    requested_by text not null default session_user,
    problem      text,
    data         json not null
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000, vacuum_truncate = false);

create index requests_open on onceward.requests (workflow_id, id) where refused_at is null;
create index requests_refused on onceward.requests (refused_at) where refused_at is not null;

-- Large data of a stream's events, which name it by its digest. Streams share nothing, so nothing counts references.
create table onceward.blobs (
    id       uuid primary key default gen_random_uuid(),  -- its name in a store; never used again
    stream   text collate "C",                            -- null once nothing needs it
    digest   text collate "C" not null,                   -- SHA-256
    store    text,                                        -- a directory or s3://…; null when `content` holds it
    written  boolean not null default false,
    check_at timestamptz not null,                        -- when to ask whether anything still needs it
    content  bytea,
    unique (stream, digest)
);

create index blobs_to_check on onceward.blobs (check_at);

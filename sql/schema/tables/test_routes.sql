-- Where a draft listens for one test call. The routes of a test share the id of the execution that it will start, and
-- a stream begins only once: that is what lets exactly one call through.
create table onceward.test_routes (
    path         text collate "C",
    method       text collate "C",
    workflow_id  text collate "C" not null references onceward.workflows on delete cascade,
    version_id   uuid not null,
    node         text not null,
    execution_id bigint not null,
    expires_at   timestamptz not null,
    trial        json not null,
    primary key (path, method)
);

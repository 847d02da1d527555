-- Never changed: an execution replays against the version it started on.
create table onceward.workflow_versions (
    id          uuid primary key,
    workflow_id text collate "C" not null references onceward.workflows,
    created_at  timestamptz not null default onceward.now(),
    document    json not null
);

create index workflow_versions_of_workflow on onceward.workflow_versions (workflow_id, created_at);

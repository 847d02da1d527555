-- A workflow names its draft and, while it is published, the version that runs.
create table onceward.workflows (
    id                   text collate "C" primary key,
    name                 text not null,
    draft_version_id     uuid not null,
    published_version_id uuid,
    created_at           timestamptz not null default onceward.now(),
    updated_at           timestamptz not null default onceward.now(),
    deleted_at           timestamptz,  -- the row stays, because its executions name its versions
    archived_at          timestamptz,
    earlier_version_ids  uuid[] not null default '{}'  -- those that a rollback returns to, the nearest first
);

create index workflows_deleted on onceward.workflows (deleted_at) where deleted_at is not null;

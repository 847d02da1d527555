-- Instances draw ids before they write, since the id names the stream.
create sequence onceward.execution_ids;

-- Derived from the log, to serve lists.
create table onceward.executions (
    id          bigint primary key,
    version_id  uuid not null,
    created_at  timestamptz not null,
    started_at  timestamptz,
    stopped_at  timestamptz,
    wait_till   timestamptz,
    workflow_id text collate "C" not null,
    schedule_id text collate "C",
    mode        text not null,
    status      text not null,
    -- Indexed in place of the status, so that running to a success changes no index.
    standing    text not null generated always as (case status when 'running' then 'success' else status end) stored
) with (fillfactor = 85);

create index executions_newest on onceward.executions (created_at, id);
create index executions_by_standing on onceward.executions (standing, mode, created_at, id);
create index executions_of_workflow on onceward.executions (workflow_id, standing, mode, created_at, id);
create index executions_of_schedule on onceward.executions (schedule_id, standing, mode, created_at, id)
where schedule_id is not null;

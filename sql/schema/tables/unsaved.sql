-- The kinds of execution whose data a version does not keep. The database works this out, so that it holds whichever
-- release saves the version or ends the execution.
create table onceward.unsaved (
    workflow_id text collate "C" not null,
    version_id  uuid references onceward.workflow_versions on delete cascade,
    kind        text,
    setting     text not null,
    has_backlog boolean not null default false,  -- some may have ended before this table was there
    primary key (version_id, kind)
);

create index unsaved_of_workflow on onceward.unsaved (workflow_id);
create index unsaved_with_backlog on onceward.unsaved (version_id) where has_backlog;

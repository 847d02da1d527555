-- What a workflow keeps between executions. Each change is noted on the scope's stream, whose length is its revision.
create table onceward.static_data (
    stream      text collate "C" primary key,  -- static_data:<workflow>:<scope>
    workflow_id text collate "C" not null references onceward.workflows on delete cascade,
    value       json not null
);

create index static_data_of_workflow on onceward.static_data (workflow_id);

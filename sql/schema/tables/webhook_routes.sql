-- Which node of a published workflow answers a path and a method.
create table onceward.webhook_routes (
    path        text collate "C",
    method      text collate "C",
    workflow_id text collate "C" not null references onceward.workflows,
    node        text not null,
    primary key (path, method)
);

create index webhook_routes_of_workflow on onceward.webhook_routes (workflow_id);
create index webhook_patterns on onceward.webhook_routes (split_part(path, '/', 1)) where path like '%/:%';

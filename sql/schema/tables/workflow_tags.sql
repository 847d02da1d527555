create table onceward.workflow_tags (
    workflow_id text collate "C" not null references onceward.workflows on delete cascade,
    tag_id      text collate "C" not null references onceward.tags on delete cascade,
    primary key (workflow_id, tag_id)
);

create index workflow_tags_by_tag on onceward.workflow_tags (tag_id);

-- The file from which `onceward apply` last took a workflow, a schedule or a variable. Pruning retires nothing else.
create table onceward.applied (
    kind   text not null,
    id     text collate "C" not null,
    origin text collate "C" not null,
    primary key (kind, id)
);

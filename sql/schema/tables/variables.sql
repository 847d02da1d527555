-- What expressions read as `$vars`.
create table onceward.variables (
    id    text collate "C" primary key,
    key   text collate "C" not null unique,
    value text not null
);

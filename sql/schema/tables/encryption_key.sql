-- The key that every instance must have, as its own or as an old one.
create table onceward.encryption_key (
    only_row boolean primary key default true check (only_row),
    key_id   text not null
);

-- Derived from the log: which events make up each chat session and each vector store. The entries stay in the events.
create table onceward.memory (
    position    bigint primary key,          -- the event's id
    stream      text collate "C" not null,
    store       text collate "C" not null,   -- a digest
    entries     integer not null,            -- none once it is erased
    size        integer not null,
    voids_from  bigint,                      -- the store's earlier events no longer count, from this position on
    searched_at timestamptz                  -- only of a search, which adds nothing
);

create index memory_of_stream on onceward.memory (stream);
create index memory_entries on onceward.memory (store, position) where entries > 0;
create index memory_voids on onceward.memory (store, position) where voids_from is not null;
create index memory_searches on onceward.memory (store, searched_at) where searched_at is not null;

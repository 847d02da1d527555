-- What instances know of each index, and which one they are working on. onceward.next_index_step keeps it.
create table onceward.index_upkeep (
    name          text collate "C" primary key,
    bytes_per_row double precision not null default 128,  -- the least that was seen; the default is a generous guess
    busy_until    timestamptz not null default '-infinity',  -- until then, no instance begins work on any index
    failed_at     timestamptz not null default '-infinity'   -- also while a try is under way, since it may be cut off
);

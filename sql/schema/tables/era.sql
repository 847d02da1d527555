-- Transaction ids mean nothing on another server, so a restore begins a new era, which refuses older cursors.
create table onceward.era (
    only_row   boolean primary key default true check (only_row),
    name       text not null,
    settled_id bigint not null  -- events up to here are from earlier eras
);

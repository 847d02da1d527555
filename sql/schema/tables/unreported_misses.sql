-- Missed runs that no error workflow has been told of yet.
create table onceward.unreported_misses (
    id          bigint primary key,  -- of the event
    schedule_id text collate "C" not null,
    facts       jsonb not null
);

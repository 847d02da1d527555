-- Derived from the log: a task's place in the queue at a gate, and then its permit.
create table onceward.tickets (
    stream    text collate "C",
    gate      text collate "C",
    key       text collate "C" not null,
    position  bigint not null,   -- the id of the event that joined the queue; tasks that share a permit share it
    held      boolean not null,
    replaces  boolean not null,  -- cancels the tasks ahead of it
    next_gate text collate "C",  -- where the task queues once it is through
    next_key  text collate "C",
    -- A column of its own, so that each way of reading a queue has only one index to choose from.
    lane      text collate "C" not null generated always as (gate || ' ' || key) stored,
    primary key (stream, gate)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000, vacuum_truncate = false);

create index tickets_of_gate on onceward.tickets (gate, held, position);
create index tickets_of_lane on onceward.tickets (lane, held, position);

-- For metrics. It is an expression so that admission's own queries never take this index for one of theirs.
create index tickets_queued on onceward.tickets ((case when not held then position end))
where case when not held then position end is not null;

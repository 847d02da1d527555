-- Each row says that one more task of a key may be able to pass, so admission never searches the queues.
-- A key has at least as many as it has tasks that could pass. One too many does no harm.
create table onceward.nudges (
    gate text collate "C",
    id   bigint generated always as identity,
    key  text collate "C" not null,
    primary key (gate, id)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000, vacuum_truncate = false);

-- Derived from the log: the steps that wait for a message, and that none has woken yet.
create table onceward.waiters (
    stream   text collate "C",
    step     text collate "C",
    mailbox  text collate "C" not null,
    position bigint not null,  -- the id of the event with which it began to wait
    primary key (stream, step)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000, vacuum_truncate = false);

create index waiters_of_mailbox on onceward.waiters (mailbox, position);

-- Ids are drawn one at a time, since they give the order in which messages are taken.
create sequence onceward.message_ids;

-- Derived from the log: the messages that are neither taken nor expired.
create table onceward.messages (
    id      bigint primary key,
    mailbox text collate "C" not null,  -- a digest of the name and the key
    -- A column of its own, or the planner would walk the primary key in search of a busy mailbox's oldest.
    place   bigint not null generated always as (id) stored
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000, vacuum_truncate = false);

create index messages_of_mailbox on onceward.messages (mailbox, place);

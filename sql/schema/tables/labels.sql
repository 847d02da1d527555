-- Derived from the log: the labels of each execution's latest `execution.labeled`, made readable.
create table onceward.labels (
    execution_id bigint,
    created_at   timestamptz not null,  -- of the execution
    seq          integer not null,      -- of the event, which holds the exact text
    key          text collate "C",
    value        text collate "C" not null,
    primary key (execution_id, key)
);

create index labels_by_value on onceward.labels (value, created_at, execution_id);

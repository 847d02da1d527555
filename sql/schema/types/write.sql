-- Events for one stream, and their conditions: an argument of onceward.append. `Write` in scheduler/writes.py describes
-- the fields. Release 0.1.0 sends them by position, so none can be added or moved while it may still run.
create type onceward.write as (
    append      integer,  -- writes with the same number stand or fall together
    append_id   bigint,
    stream      text collate "C",
    needs_task  boolean,
    epoch       integer,
    after_seq   integer,
    dedup_key   text collate "C",
    alone_at    text collate "C",
    guard       text collate "C",
    guard_seq   integer,
    subject     text collate "C",
    schedule_id text collate "C",
    task_state  text,
    task_at     timestamptz,
    task_in     double precision,
    entry_count integer
);

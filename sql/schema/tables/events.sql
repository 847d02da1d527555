-- The log, from which every other state of a task or an execution is derived. onceward.append writes it, and triggers
-- refuse any change but those of onceward.forget and onceward.erase.
create table onceward.events (
    txn         xid8 not null default pg_current_xact_id(),  -- for cursors, which need it drawn before the id
    id          bigint generated always as identity primary key,
    at          timestamptz not null,
    append_id   bigint,                     -- recognises a retry of an append whose answer was lost
    task_due    timestamptz,                -- with task_state, on the event that moves the stream's task
    seq         integer not null,
    epoch       integer,                    -- of the stream's task, if it has one
    version     smallint not null,          -- of the event's type
    progress    boolean not null,           -- earlier crashes no longer count against the task
    stream      text collate "C" not null,  -- kind:id
    type        text collate "C" not null,
    dedup_key   text collate "C",
    subject     text collate "C",           -- what the stream belongs to: a workflow's id
    schedule_id text collate "C",
    instance    text not null,
    task_state  text,
    facts       jsonb not null,             -- never holds user data, so it is safe to query
    data        json not null,              -- opaque: jsonb would refuse NUL and reorder keys
    constraint events_stream_seq unique (stream, seq)
);

create unique index events_dedup_key on onceward.events (dedup_key) where dedup_key is not null;
create index events_txn on onceward.events (txn);
create index events_admitted on onceward.events ((facts ->> 'gate'), id) where type = 'task.admitted';

-- For retention. It has one entry for each finished stream, not for each event.
create index events_by_age on onceward.events ((onceward.age_class(epoch, facts) collate "C"), at, id)
where epoch is null or task_state = 'done';

-- A range is the events of one type that belong to one subject, or to one schedule, in the order of their ids. Every
-- filter is a merge of ranges, so one index serves a type, a subject and both, however rare their events are.
-- A range's events within a block of 256 ids share one entry, which makes the index a fraction of the size.
create index events_by_range on onceward.events (type, coalesce(subject, ''), (id >> 8));

create index events_by_schedule on onceward.events (type, schedule_id, id) where schedule_id is not null;

-- Which subjects a schedule has had. A stream with a task keeps its subject, and its first event as long as any.
create index events_of_pairs on onceward.events (schedule_id, subject)
where schedule_id is not null and (seq = 1 or epoch is null);

-- Times rise with ids only roughly, so each block of 16,384 ids is asked whether it has any in a period. Unlike BRIN,
-- this stays exact once retention has mixed old and new rows on a page. The events of one commit share an entry.
create index events_by_time on onceward.events ((id >> 14), at);

-- Only the events of outside calls get an entry. A caller's key is found by its dedup key.
create index events_by_idempotency_key on onceward.events ((facts ->> 'idempotency_key'))
where facts ->> 'idempotency_key' is not null;

create index events_by_original on onceward.events ((facts ->> 'retry_of'), id) where facts ->> 'retry_of' is not null;

-- The outcomes of runs by their last instant, whose text sorts as time does. Those that span
-- several instants are rare, and have a range of their own.
create index events_by_instant on onceward.events (
    schedule_id, (coalesce(facts -> 'count' > '1', false)), (coalesce(facts ->> 'instant', facts ->> 'to') collate "C")
) where type in ('run.started', 'run.duplicate', 'run.missed');

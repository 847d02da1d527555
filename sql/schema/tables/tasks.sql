-- Derived from the log: one row for each stream that still needs work. Only a heartbeat changes it without an event.
create table onceward.tasks (
    stream      text collate "C" primary key,
    kind        text collate "C" not null generated always as (split_part(stream, ':', 1)) stored,
    state       text collate "C" not null check (state in ('blocked', 'waiting', 'running', 'suspect', 'dead')),
    due_at      timestamptz,  -- when it can be claimed or, while it runs, when its lease ends; null for never
    epoch       integer not null,
    owner       text,
    subject     text collate "C",
    schedule_id text collate "C",
    priority    smallint not null default 0 check (priority between -10 and 10),
    holder      text collate "C",  -- whose share of a worker it uses, if not its subject's
    queue       text collate "C",  -- until `due_at`, only an instance that serves this queue may claim it
    queued_at   timestamptz
) with (
    -- Rows live for milliseconds, and every claim walks over the dead ones.
    autovacuum_vacuum_scale_factor = 0,
    autovacuum_vacuum_threshold = 2000,
    autovacuum_vacuum_cost_delay = 0,
    vacuum_truncate = false
);

-- A blocked task has no due time unless it is deferred, and then it lies in a range that claims never read.
create index tasks_due on onceward.tasks (kind, state, priority, due_at) where due_at is not null;

-- For claims, which step over a holder's backlog. The expression keeps its queries and those of tasks_due apart.
create index tasks_of_holder on onceward.tasks (
    kind, coalesce(holder, subject, ''), priority, (case when state = 'waiting' then due_at end)
) where case when state = 'waiting' then due_at end is not null;

create index tasks_of_queue on onceward.tasks (queue, coalesce(holder, subject, ''), priority, queued_at)
where queue is not null;

create index tasks_of_schedule on onceward.tasks (schedule_id) where kind = 'run';

-- Among these are the executions that are between two owners. Those that have yet to start, however many, are not.
create index tasks_begun on onceward.tasks (due_at) where kind = 'execution' and state = 'waiting' and epoch > 0;

-- Scheduled executions that wait for their first worker, and so are late.
create index tasks_unstarted on onceward.tasks (due_at)
where kind = 'execution' and state = 'waiting' and epoch = 0 and schedule_id is not null;

-- Keeps a metrics scrape cheap however many tasks there are. A task that just runs gets no entry.
create index tasks_dead on onceward.tasks (kind, stream) where state = 'dead';

-- The tasks that tasks_due leaves out: dead, blocked, or waiting with no limit. One that just runs gets no entry.
create index tasks_parked on onceward.tasks (kind, state, coalesce(subject, ''), stream) where due_at is null;

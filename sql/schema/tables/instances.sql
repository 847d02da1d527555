-- The running servers, for operators to see. Ownership rests on each task's lease, and never on this.
create table onceward.instances (
    name       text collate "C" primary key,
    role       text not null,
    version    text not null,
    started_at timestamptz not null,
    seen_at    timestamptz not null default onceward.now(),
    queues     text[] not null default '{}',  -- of tasks, which it serves for the function workers that it has
    budgets    json not null default '[]'     -- how much of each was in use at `seen_at`, and by whom
);

-- Tasks are claimed by holder and by size, and may wait in a queue.
alter table onceward.tasks add holder text collate "C", add queue text collate "C", add queued_at timestamptz;

create index tasks_of_holder on onceward.tasks (
    kind, coalesce(holder, subject, ''), priority, (case when state = 'waiting' then due_at end)
) where case when state = 'waiting' then due_at end is not null;

create index tasks_of_queue on onceward.tasks (queue, coalesce(holder, subject, ''), priority, queued_at)
where queue is not null;

create index tasks_unstarted on onceward.tasks (due_at)
where kind = 'execution' and state = 'waiting' and epoch = 0 and schedule_id is not null;

\ir ../../schema/types/share.sql
\ir ../../schema/functions/task_bytes.sql
\ir ../../schema/functions/find_demand.sql
\ir ../../schema/functions/lock_shares.sql

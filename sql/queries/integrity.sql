-- name: begin_rebuild
-- Appends lock tasks before they insert events. Readers go on; writers wait.
-- Under another name it is not evicted while it folds a long stream.
-- The weaker lock waits for work on an index, and lets writers go on meanwhile.
begin; set local application_name = 'onceward-rebuild';
lock onceward.tasks, onceward.executions, onceward.tickets, onceward.labels in share update exclusive mode;
lock onceward.tasks, onceward.executions in exclusive mode

-- name: empty_derived_tables
delete from onceward.tasks; delete from onceward.tickets; delete from onceward.executions; delete from onceward.labels;
delete from onceward.messages; delete from onceward.waiters; delete from onceward.memory

-- name: tasks
select stream, state, due_at, epoch, owner, subject, schedule_id, priority, holder, queue, queued_at
from onceward.tasks where stream = any ($1::text[])

-- name: tickets
select stream, gate, key, position, held, replaces, next_gate, next_key from onceward.tickets
where stream = any ($1::text[])

-- name: executions
select id, workflow_id, version_id::text, mode, status, created_at, started_at, stopped_at, wait_till, schedule_id
from onceward.executions
where id = any ($1::bigint[])

-- name: labels
select execution_id, key, value, created_at, seq from onceward.labels where execution_id = any ($1::bigint[])

-- name: messages
select id, mailbox from onceward.messages
where id = any (array(select split_part(stream, ':', 2)::bigint from unnest($1::text[]) stream where starts_with(stream, 'message:')))

-- name: waiters
select stream, step, mailbox, position from onceward.waiters where stream = any ($1::text[])

-- name: memory
select position, stream, store, entries, size, voids_from, searched_at from onceward.memory where stream = any ($1::text[])

-- name: rows_without_events
select 'tasks' as source, stream from onceward.tasks t
where not exists (select from onceward.events e where e.stream = t.stream)
union all
select 'tickets', stream from onceward.tickets t
where not exists (select from onceward.events e where e.stream = t.stream)
union all
select 'executions', 'execution:' || id from onceward.executions x
where not exists (select from onceward.events e where e.stream = 'execution:' || x.id)
union all
select 'messages', 'message:' || id from onceward.messages m
where not exists (select from onceward.events e where e.stream = 'message:' || m.id)
union all
select distinct 'waiters', stream from onceward.waiters w
where not exists (select from onceward.events e where e.stream = w.stream)
union all
select distinct 'memory', stream from onceward.memory m
where not exists (select from onceward.events e where e.stream = m.stream)
union all
select distinct 'labels', 'execution:' || execution_id from onceward.labels l
where not exists (select from onceward.events e where e.stream = 'execution:' || l.execution_id)

-- name: begin_replay
-- Tables like the log, with its projections. No other session sees them, since `end_replay` comes before the commit.
create unlogged table onceward.replayed_tasks (like onceward.events);
create trigger project_tasks after insert on onceward.replayed_tasks
referencing new table as appended for each statement execute function onceward.project_tasks();
create trigger project_mailboxes after insert on onceward.replayed_tasks
for each row when (new.facts ? 'mailbox') execute function onceward.project_mailboxes();

create unlogged table onceward.replayed_executions (like onceward.events);
create trigger project_executions after insert on onceward.replayed_executions
referencing new table as appended for each statement execute function onceward.project_executions();
create trigger project_memory after insert on onceward.replayed_executions
for each row when (starts_with(new.type, 'memory.')) execute function onceward.project_memory();
create trigger project_labels after insert on onceward.replayed_executions
for each row when (new.type = 'execution.labeled') execute function onceward.project_labels()

-- name: replay
select * from onceward.replay($1, $2)

-- name: end_replay
drop table onceward.replayed_tasks, onceward.replayed_executions

-- name: renew_all_leases
-- Heartbeats are not in the log, so each owner is given time to send its next.
update onceward.tasks set due_at = onceward.now() + make_interval(secs => $1) where state = 'running'

-- name: event_stands
select exists (select from onceward.events where id = $1 and facts ? 'erased' = $2)

-- name: about_how_many_events
select nullif(greatest(reltuples, 0), 0)::bigint from pg_class where oid = 'onceward.events'::regclass

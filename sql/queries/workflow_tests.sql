-- name: standing
select count(*) filter (where state = 'running') as running,
       count(*) filter (where state <> 'running' and due_at <= onceward.now()) as due,
       extract(epoch from min(due_at) filter (where kind = 'execution' and state <> 'running'))::float8 as first_due,
       (select max(id) from onceward.events) as last_event
from onceward.tasks

-- name: make_due
-- Only for the temporary database of a test, as are the next three: they change time without an event.
update onceward.tasks set due_at = onceward.now()
where kind = 'execution' and state <> 'running' and due_at > onceward.now() and extract(epoch from due_at) <= $1::float8

-- name: create_clock
create table public.clock (ahead interval not null)

-- name: set_clock
insert into public.clock values (make_interval(secs => $1::float8 - extract(epoch from statement_timestamp())))

-- name: use_clock
create or replace function onceward.now() returns timestamptz
language sql stable as 'select statement_timestamp() + (select ahead from public.clock)'

-- name: without_credential_headers
select onceward.without_credential_headers($1)

-- name: nudged_gates
select * from onceward.nudged_gates($1, $2)

-- name: admit
select gate, chosen.*, needs.*
from unnest($1::text[]) gate, onceward.admit(gate, $2) chosen, onceward.task_needs(chosen.stream) needs
order by chosen.position

-- name: nudge_again
insert into onceward.nudges (gate, key)
select t.gate, t.key from unnest($1::text[], $2::text[]) held (stream, gate),
lateral (select gate, key from onceward.tickets where stream = held.stream and gate = held.gate limit 1) t

-- name: lock_gate
select pg_advisory_xact_lock(onceward.gate_lock($1))

-- name: set_limits
-- Under other limits any blocked task may be able to pass.
with changed as (
    insert into onceward.gates as g (name, concurrency, per_key, rate_limit, rate_seconds)
    select $1::text, $2::integer, $3::boolean, $4::integer, $5::float8
    where coalesce($2, $4) is not null or exists (select from onceward.gates where name = $1)
    on conflict (name) do update
    set concurrency = $2, per_key = $3, rate_limit = $4, rate_seconds = $5, shut_until = null
    where (g.concurrency, g.per_key, g.rate_limit, g.rate_seconds) is distinct from ($2, $3, $4, $5)
    returning name
)
insert into onceward.nudges (gate, key)
select t.gate, t.key from changed, onceward.queue_at(changed.name, null, false, null) t

-- name: set_paused
-- Returns a row if that changed anything.
insert into onceward.gates as g (name, paused)
select $1::text, $2::boolean where $2 or exists (select from onceward.gates where name = $1)
on conflict (name) do update set paused = $2 where g.paused <> $2
returning true

-- name: permits_of
select stream, gate, key, position from onceward.tickets where stream = any ($1::text[]) and held

-- name: seconds_until_deferred
select extract(epoch from min(next.due_at) - onceward.now())::float8
from generate_series(10, -10, -1) levels (priority),
lateral (
    select due_at from onceward.tasks t
    where kind = $1 and state = 'blocked' and t.priority = levels.priority and due_at is not null
    order by due_at
    limit 1
) next

-- name: lock_deferred
-- Those whose time has come, each with the queue that it is to join.
select due.stream, deferred.facts ->> 'gate' as gate, deferred.facts ->> 'key' as key
from generate_series(10, -10, -1) levels (priority),
lateral (
    select stream from onceward.tasks t
    where kind = $1 and state = 'blocked' and t.priority = levels.priority and due_at <= onceward.now()
    order by due_at
    limit $2
    for update skip locked
) due,
lateral (select facts from onceward.events e where e.stream = due.stream and type = 'task.deferred' order by seq limit 1) deferred
limit $2

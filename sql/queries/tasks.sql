-- name: lock_due
select * from onceward.lock_due($1, $2, $3, $4)

-- name: claim_shares
select * from onceward.claim($5, array(select onceward.lock_shares($1, $2, $3, $4)), $6)

-- name: claim_suspect
select * from onceward.claim($3, array(select stream from onceward.lock_due($1, 'suspect', $2, 1)), $4)

-- name: claim_locked
select * from onceward.claim($1, $2, $3)

-- name: find_demand
select * from onceward.find_demand($1, $2, $3, $4, $5)

-- name: count_due_soon
-- Tasks that are claimed ahead have no priority.
select count(*) from (
    select from onceward.tasks
    where kind = $1 and state = 'waiting' and priority = 0 and due_at <= onceward.now() + make_interval(secs => $2)
    order by due_at
    limit $3
) soon

-- name: renew_if_owner
-- Returns the streams that are still held. Most tasks end long before their lease does, so a fresh lease is left alone.
-- A locked row is passed over, or else one slow transaction would cost an instance all of its leases.
with held as materialized (
    select t.* from unnest($1::text[], $2::integer[]) mine (stream, epoch),
    lateral (
        select stream, epoch, due_at >= onceward.now() + make_interval(secs => 0.85 * $3::float8) as fresh
        from onceward.tasks
        where stream = mine.stream and epoch = mine.epoch and state = 'running'
        limit 1
    ) t
),
ageing as materialized (
    select t.stream from (select stream, epoch from held where not fresh) mine,
    lateral (
        select stream from onceward.tasks where stream = mine.stream and epoch = mine.epoch and state = 'running'
        for update skip locked
    ) t
),
renewed as (
    update onceward.tasks set due_at = onceward.now() + make_interval(secs => $3)
    where stream = any (array(select stream from ageing))
)
select
    stream,
    fresh or stream in (select stream from ageing) as fresh,
    (select max(seq) from onceward.events e where e.stream = held.stream) as seq
from held

-- name: leases_ending
-- Those that have run out, and those of instance $2 that will within $3 seconds.
select ending.* from generate_series(10, -10, -1) levels (priority),
lateral (
    select stream, epoch, owner = $2 as mine, due_at <= onceward.now() as expired from onceward.tasks t
    where kind = $1 and state = 'running' and t.priority = levels.priority
      and due_at <= onceward.now() + make_interval(secs => $3) and (owner = $2 or due_at <= onceward.now())
    order by due_at
    limit $4
) ending

-- name: count_crashes
-- Claims since the last result, and since the last move that was neither a claim nor a crash.
select stream, claims.* from unnest($1::text[]) streams (stream),
lateral (
    select coalesce(max(seq) filter (where progress), 0) as result,
           coalesce(max(seq) filter (where task_state <> 'running' and not facts ? 'crashes'), 0) as good_end
    from onceward.events e where e.stream = streams.stream
) last,
lateral (
    select count(*) filter (where seq > last.result) as without_progress, count(*) filter (where seq > last.good_end) as in_a_row
    from onceward.events e
    where e.stream = streams.stream and e.seq > least(last.result, last.good_end) and e.task_state = 'running'
) claims

-- name: crashes_of_next_suspect
select (
    select (facts ->> 'crashes')::integer from onceward.events e
    where e.stream = due.stream and e.task_state = 'suspect'
    order by seq desc
    limit 1
)
from generate_series(10, -10, -1) levels (priority),
lateral (
    select stream from onceward.tasks t
    where kind = $1 and state = 'suspect' and t.priority = levels.priority and due_at <= onceward.now()
    order by due_at
    limit 1
) due
limit 1

-- name: expire_leases_of
-- Uses tasks_due. A locked row is passed over, so that this can deadlock with no append.
update onceward.tasks set due_at = onceward.now()
where stream = any (array(
    select stream from onceward.tasks
    where kind = any ($2::text[]) and state = 'running' and due_at > onceward.now() and owner = $1
    for update skip locked
))

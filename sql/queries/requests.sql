-- name: open
-- Each workflow that has open requests, and the empty id if there are messages.
with recursive oldest as (
    (select workflow_id from onceward.requests where refused_at is null order by workflow_id, id limit 1)
    union all
    select next.* from oldest, lateral (
        select workflow_id from onceward.requests r
        where refused_at is null and r.workflow_id > oldest.workflow_id
        order by workflow_id, id
        limit 1
    ) next
)
select workflow_id from oldest

-- name: take_starts
-- Up to $2 of a workflow's, and about $3 bytes. Other instances pass over them for the time $4.
-- With an equality the planner would walk the primary key, past the requests of others.
with free as materialized (
    select id, bytes from onceward.requests
    where workflow_id between $1 and $1 and refused_at is null and (taken_until is null or taken_until <= onceward.now())
    order by workflow_id, id
    limit $2
    for update skip locked
)
update onceward.requests set taken_until = onceward.now() + $4::interval
where id = any (array(select id from (select id, sum(bytes) over (order by id) - bytes as before from free) f where before < $3))
returning *

-- name: take_turn_to_send
select pg_try_advisory_xact_lock(hashtextextended('onceward.send', 0))

-- name: next_messages
-- Up to $1, and about $2 bytes.
select * from (
    select *, sum(bytes) over (order by id) - bytes as before
    from (
        select * from onceward.requests where workflow_id <= '' and refused_at is null order by workflow_id, id limit $1
    ) oldest
) sized
where before < $2

-- name: remove
delete from onceward.requests where id = any ($1::bigint[])

-- name: refuse
update onceward.requests set refused_at = onceward.now(), problem = $2 where id = $1

-- name: refused
-- Within the time $1, by workflow and cause. It counts no more than $2.
select workflow_id, problem, count(*) from (
    select workflow_id, problem from onceward.requests
    where refused_at > onceward.now() - $1::interval
    order by refused_at desc
    limit $2
) recent
group by 1, 2
order by 3 desc, 1, 2
limit $3

-- name: remove_refused
delete from onceward.requests
where id = any (array(
    select id from onceward.requests where refused_at <= onceward.now() - $1::interval
    order by refused_at
    limit $2
    for update skip locked
))
returning true

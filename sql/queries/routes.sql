-- name: find
-- Every method of a path, and of the patterns that begin as it does.
-- The version and the length of the workflow's stream come from one snapshot.
select r.path, r.method, r.node, w.published_version_id as version_id,
       (select max(seq) from onceward.events where stream = 'workflow:' || w.id) as seq,
       exists (select from onceward.gates where name = 'workflow:' || w.id and paused) as paused
from onceward.webhook_routes r
join onceward.workflows w on w.id = r.workflow_id
where r.path = $1 or (r.path like '%/:%' and split_part(r.path, '/', 1) = split_part($1, '/', 1))

-- name: take
-- Returns whoever holds the route afterwards.
insert into onceward.webhook_routes as held (path, method, workflow_id, node) values ($1, $2, $3, $4)
on conflict (path, method) do update set node = held.node
returning workflow_id, node

-- name: free
delete from onceward.webhook_routes where workflow_id = $1

-- name: fingerprint
select facts ->> 'fingerprint' from onceward.events where stream = $1 and seq = 1

-- name: backlog
-- Whether each workflow has $1 executions that wait for a worker, or that its gate holds back. No count goes past $1.
select
    id,
    exists (
        select from generate_series(10, -10, -1) levels (priority), lateral (
            select from onceward.tasks t
            where kind = 'execution' and coalesce(holder, subject, '') = id collate "C" and t.priority = levels.priority
              and case when state = 'waiting' then due_at end <= onceward.now()
            order by case when state = 'waiting' then due_at end
            limit $1::integer
        ) due
        offset $1 - 1
    ) as lacks_workers,
    exists (select from onceward.tickets where gate = 'workflow:' || id and not held offset $1 - 1) as is_held_back
from unnest($2::text[]) called (id)

-- name: retries
-- The streams of an execution's retries and forks, and of theirs, oldest first. Their dedup keys name what they repeat.
with recursive family (stream, id) as (
    select $1::text collate "C", 0::bigint
    union all
    select retry.stream, retry.id
    from family, concat('retried:', split_part(family.stream, ':', 2)) key, lateral (
        select stream, id from onceward.events where dedup_key = key
        union all
        select stream, id from onceward.events where dedup_key > key || ':' and dedup_key < key || ';'
    ) retry
)
select stream from family where id > 0 order by id

-- name: is_held_by_pause
select exists (
    select from onceward.tasks t join onceward.gates g on g.name = 'workflow:' || t.subject
    where t.stream = $1 and t.state = 'blocked' and g.paused
)

-- name: beat
with pruned as (
    delete from onceward.instances
    where name in (select name from onceward.instances where seen_at < onceward.now() - $5::interval and name <> $1 for update skip locked)
)
insert into onceward.instances (name, role, version, started_at, queues, budgets) values ($1, $2, $3, $4, $6, $7)
on conflict (name) do update set seen_at = onceward.now(), queues = $6, budgets = $7

-- name: leave
delete from onceward.instances where name = $1

-- name: list
select i.*, i.seen_at > onceward.now() - $1::interval as live, coalesce(held.tasks, 0) as tasks
from onceward.instances i
left join (
    select owner, count(*) as tasks from onceward.tasks
    where kind = any ($2::text[]) and state = 'running' and due_at is not null
    group by owner
) held on held.owner = i.name
order by i.started_at, i.name

-- name: budgets
select name, budgets from onceward.instances where seen_at > onceward.now() - $1::interval order by started_at, name

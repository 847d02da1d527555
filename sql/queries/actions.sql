-- name: dead_letters
select stream from onceward.tasks
where state = 'dead' and ($1::text is null or kind = 'execution' and subject = $1)
order by length(stream), stream

-- name: standing_for_retry
-- Of several retries of one execution only the newest stands for it, and none does if another did not fail.
select (select stream from onceward.events where dedup_key = $2 || asked.id) as retried_as,
       first.facts -> 'ancestry' -> 'awaited_by' <> '[]' as is_awaited,
       (select other.stream from onceward.events other
        where other.facts ->> 'retry_of' = first.facts ->> 'retry_of' and other.id <> first.id and (
            other.id > first.id
            or (select status from onceward.executions where id = onceward.execution_of(other.stream)) <> all ($3::text[])
        )
        limit 1) as superseded_by
from unnest($1::bigint[]) with ordinality asked (id, place)
left join onceward.events first on first.stream = 'execution:' || asked.id and first.seq = 1
order by asked.place

-- name: drop_gate_of_deleted_workflow
delete from onceward.gates
where name = 'workflow:' || $1 and exists (select from onceward.workflows where id = $1 and deleted_at is not null for share)

-- name: reruns
select id, case when status = 'canceled' and onceward.timed_out(id) then 'timedOut' else status end as status, onceward.is_fork(id)
from (select * from onceward.reruns_of($1) where place > 0 or status = 'success' order by place desc limit $2) newest
order by place

-- name: newest_reruns
-- For each execution, the one that stands for its failure now: a rerun that succeeded, else the newest, else itself.
select x.id, x.workflow_id, onceward.outcome_of(x.id, x.status) as outcome, onceward.erased_at(x.id), (
    select facts -> 'ancestry' -> 'awaited_by' <> '[]' from onceward.events where stream = 'execution:' || x.id and seq = 1
) as is_awaited
from unnest($1::bigint[]) with ordinality asked (id, place),
lateral (
    select * from onceward.executions where id = coalesce((
        select id from onceward.reruns_of(asked.id) r where r.place > 0 or status = 'success'
        order by status = 'success' desc, r.place desc limit 1
    ), asked.id)
    offset 0
) x
order by asked.place

-- name: unfinished_matching
select t.stream from onceward.tasks t
join onceward.executions x on x.id = onceward.execution_of(t.stream)
where t.kind = 'execution' and x.status = any ($1::text[]) and ($2::text is null or t.subject = $2)
  and coalesce(x.started_at, x.created_at) between coalesce($3::timestamptz, '-infinity') and coalesce($4::timestamptz, 'infinity')

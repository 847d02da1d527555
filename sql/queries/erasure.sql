-- name: erase
select onceward.erase($1, array[$2], array[jsonb_build_object('actor', $3::text)])

-- name: erase_due
-- Newest first, so that a backlog from before an upgrade delays none of them.
with due as (
    delete from onceward.erasures
    where stream = any (array(
        select stream from onceward.erasures
        where ended_at <= onceward.now() - $2::interval
        order by ended_at desc
        limit $3
        for update skip locked
    ))
    returning stream, jsonb_build_object('setting', setting) as facts
)
select count(*), case when count(*) > 0 then onceward.erase($1, array_agg(stream), array_agg(facts)) end from due

-- name: queue_backlog
-- Of one version and kind at a time.
with taken as (
    update onceward.unsaved set has_backlog = false
    where (version_id, kind) = (select version_id, kind from onceward.unsaved where has_backlog limit 1 for update skip locked)
    returning *
),
queued as (
    insert into onceward.erasures
    select 'execution:' || x.id, x.stopped_at, u.setting
    from taken u
    join onceward.executions x on x.workflow_id = u.workflow_id and x.version_id = u.version_id
    where x.status in ('success', 'error', 'canceled') and onceward.execution_kind(x.mode, x.status) = u.kind
    on conflict do nothing
)
select exists (select from taken)

-- name: execution
-- Also one whose workflow has been deleted: it is not listed, but still has its data.
select x.*, about.*, onceward.erased_at(x.id)
from onceward.executions x, lateral onceward.about_execution(x.id, x.mode, x.status) about
where x.id = $1

-- name: relatives_with_data
-- Its parent and its original, its children, its retries and forks, and its error workflow.
select distinct id from (
    select unnest(array[onceward.execution_of(facts ->> 'parent'), (facts ->> 'retry_of')::bigint, (facts ->> 'child')::bigint])
    from onceward.events where stream = 'execution:' || $1::bigint
    union all
    select onceward.execution_of(stream) from onceward.events
    where facts ->> 'retry_of' = $1::text or dedup_key = 'error:' || $1
) related (id)
join onceward.executions using (id)
where onceward.erased_at(id) is null
order by id

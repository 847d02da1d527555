-- name: suspects
-- Running schedules: the $1 that are planned next, and those of the $1 latest failures.
select id from (select id from onceward.schedules where plan_at is not null order by plan_at limit $1) soonest
union
select schedule_id from (
    select schedule_id from onceward.executions where standing = 'error' and mode = 'trigger' order by created_at desc limit $1
) failed where schedule_id is not null

-- name: outcomes
-- For each of the schedules $1 that is running, how its latest $2 runs of each type ended, newest first. An outcome is
-- null while it is open, and after an operator's cancel. A failure counts as a success once a retry has succeeded.
select s.id, case when s.owner is null then s.name else w.name end as name, coalesce(latest.outcomes, '[]') as outcomes
from unnest($1::text[]) asked (id)
cross join lateral (select * from onceward.schedules where id = asked.id and not paused and finished_at is null offset 0) s
left join lateral (select name from onceward.workflows where id = s.subject offset 0) w on true
cross join lateral (
    select jsonb_agg(jsonb_build_array(judged.outcome, coalesce(e.facts -> 'count', '1')) order by e.id desc) as outcomes
    from unnest(array['run.started', 'run.missed', 'poll.empty', 'poll.failed']) t (type)
    cross join lateral (
        select id, facts from onceward.events where type = t.type and schedule_id = s.id order by id desc limit $2
    ) e
    left join lateral (
        select onceward.outcome_of(id, status) as outcome from onceward.executions
        where id = onceward.execution_of(e.facts ->> 'started')
        offset 0
    ) x on true
    cross join lateral (
        select case
            when t.type = 'run.missed' then case when e.facts ->> 'reason' not in ('paused', 'withdrawn') then 'missed' end
            when t.type = 'poll.failed' then 'failed'
            when t.type = 'poll.empty' or x.outcome in ('success', 'mended') then 'succeeded'
            when x.outcome in ('error', 'crashed', 'timedOut', 'superseded') then 'failed'
        end as outcome
        offset 0
    ) judged
) latest
order by 2

-- name: last_success
-- Of the executions of the schedules $1.
select extract(epoch from max(latest.stopped_at))::float8 from unnest($1::text[]) asked (id), lateral (
    select stopped_at from onceward.executions
    where schedule_id = asked.id and standing = 'success' and mode = 'trigger' and status = 'success'
    order by created_at desc
    limit 1
) latest

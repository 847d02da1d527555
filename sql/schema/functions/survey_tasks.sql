-- Counts tasks by kind, standing (what they wait for) and subject, reading about `p_budget` of each standing at most.
-- Where it stopped short, `is_more` is true. Every subject that has a task without a due time gets a row.
create or replace function onceward.survey_tasks(p_kinds text[], p_overdue interval, p_budget integer)
returns table (
    kind text, standing text, subject text, count bigint, is_more boolean, first_due_at timestamptz, example text
)
language sql stable
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
    with recursive parked (kind, state, subject) as (
        (select kind, state, coalesce(subject, '') from onceward.tasks where due_at is null order by 1, 2, 3 limit 1)
        union all
        select next.* from parked p, lateral (
            select t.kind, t.state, coalesce(t.subject, '') from onceward.tasks t
            where t.due_at is null and (t.kind, t.state, coalesce(t.subject, '')) > (p.kind, p.state, p.subject)
            order by 1, 2, 3 limit 1
        ) next
    ),
    share (most) as (select greatest(10, p_budget / greatest(1, count(*))) from parked),
    spans (standing, state, after, up_to) as (values
        ('suspect', 'suspect', '-infinity'::timestamptz, 'infinity'::timestamptz),
        ('abandoned', 'running', '-infinity', onceward.now()),
        ('running', 'running', onceward.now(), 'infinity'),
        ('overdue', 'waiting', '-infinity', onceward.now() - p_overdue),
        ('queued', 'waiting', onceward.now() - p_overdue, onceward.now()),
        ('sleeping', 'waiting', onceward.now(), 'infinity'),
        ('deferred', 'blocked', '-infinity', 'infinity')
    ),
    served as (select unnest(queues) from onceward.instances where seen_at > onceward.now() - p_overdue),
    sample as (
        select
            p.kind,
            case when p.state = 'dead' then 'dead'
                 when p.state = 'waiting' then 'awaiting'
                 when (select paused from onceward.gates where name = 'workflow:' || p.subject) then 'paused'
                 else 'limited'
            end as standing,
            t.*
        from parked p, share, lateral (
            select *, count(*) over () = share.most as is_more from (
                select t.subject, t.stream, t.due_at, t.queue from onceward.tasks t
                where t.due_at is null and t.kind = p.kind and t.state = p.state and coalesce(t.subject, '') = p.subject
                -- With the stream alone, the primary key would give the order.
                order by t.kind, t.state, coalesce(t.subject, '')
                limit share.most
            ) first
        ) t
        union all
        select kinds.kind, s.standing, t.* from unnest(p_kinds) kinds (kind), spans s, lateral (
            select *, count(*) over () = p_budget as is_more from (
                select of_priority.* from generate_series(10, -10, -1) levels (priority), lateral (
                    select t.subject, t.stream, t.due_at, t.queue from onceward.tasks t
                    where t.kind = kinds.kind and t.state = s.state and t.priority = levels.priority
                      and t.due_at > s.after and t.due_at <= s.up_to
                    order by t.due_at
                    limit p_budget
                ) of_priority
                limit p_budget
            ) first
        ) t
    )
    -- The lowest execution id is about the oldest.
    select kind,
           case when queue is null or standing not in ('awaiting', 'sleeping') then standing
                when queue in (select * from served) then 'crowded'
                else 'unserved'
           end,
           subject, count(*), bool_or(is_more), min(due_at),
           coalesce('execution:' || min(onceward.execution_of(stream)), min(stream))
    from sample
    group by 1, 2, 3
$$;

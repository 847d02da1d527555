-- Executions can be found by when they started or failed.
-- The ranges (see tables/events.sql) that a filter names. `owner` is a subject or a schedule, and `p_types` are patterns
-- for LIKE. It skips along events_by_range from one type, and one subject, to the next.
create or replace function onceward.event_ranges(p_types text[], p_subject text, p_schedule_id text)
returns table (type text, owner text) language sql stable as $$
    with recursive types (type) as (
        (select e.type from onceward.events e order by e.type limit 1)
        union all
        select (select e.type from onceward.events e where e.type > t.type order by e.type limit 1)
        from types t where t.type is not null
    ),
    ranges (type, owner) as (
        select t.type, coalesce(p_schedule_id, p_subject, '') collate "C" from types t
        where t.type like any (coalesce(p_types, '{%}'))
        union all
        select r.type, (
            select coalesce(e.subject, '') from onceward.events e
            where e.type = r.type and coalesce(e.subject, '') > r.owner
            order by 1 limit 1
        )
        from ranges r where r.owner is not null and p_schedule_id is null and p_subject is null
    )
    select r.type, r.owner from ranges r where r.owner is not null
$$;
-- The first or last `p_limit` ids from `p_low` to `p_high` that snapshot `reading` sees, that `seen` did not, and that
-- pass the filter. The settings leave the planner no choice but the index that gives each statement its order.
create or replace function onceward.find_events(p onceward.search, p_low bigint, p_high bigint, p_limit integer, p_last boolean)
returns bigint[]
language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set enable_incremental_sort = off
set jit = off
as $$
declare
    short_scan constant integer := 2048;
    direction constant text := case when p_last then 'desc' else 'asc' end;
    matching constant text := $sql$
        select e.id from onceward.events e
        where e.id between $2 and $3
          and (e.id <= (select settled_id from onceward.era) or pg_visible_in_snapshot(e.txn, $1.reading::pg_snapshot))
          and ($1.seen is null or not pg_visible_in_snapshot(e.txn, $1.seen::pg_snapshot))
          and ($1.subject is null or e.subject = $1.subject)
          and ($1.schedule_id is null or e.schedule_id = $1.schedule_id)
          and ($1.types is null or e.type like any ($1.types))
          and ($1.since is null or e.at >= $1.since)
          and ($1.until is null or e.at < $1.until)
    $sql$;
    by_id constant text := format('select array(%s order by e.id %s limit $4)', matching, direction);
    -- A log that release 0.1.0 began is indexed by single ids until onceward.index_replacements is through.
    in_blocks constant boolean := p.schedule_id is null
        and exists (select from pg_index where indexrelid = to_regclass('onceward.events_by_range') and indisvalid);
    -- The first ids of a range, which end with a whole block and are then sorted. The count is left to fill in.
    -- With a plain `=` for the type, the primary key would give the order too.
    of_range constant text := format(
        $sql$
            select id from (
                %1$s and e.type = any (array[range.type]) and %2$s = range.owner and %3$s
                order by e.type %5$s, %4$s %5$s fetch first (%%1$s) rows with ties
            ) blocks order by id %5$s limit %%1$s
        $sql$,
        matching,
        case when p.schedule_id is null then $sql$coalesce(e.subject, '')$sql$ else 'e.schedule_id' end,
        case when in_blocks then 'e.id >> 8 between $2 >> 8 and $3 >> 8' else 'true' end,
        case when in_blocks then 'e.id >> 8' else 'e.id' end,
        direction
    );
    ids bigint[];
    head record;
begin
    if p.stream is not null then
        execute format('select array(%s and e.stream = $1.stream order by e.seq %s limit $4)', matching, direction)
        into ids using p, p_low, p_high, p_limit;
        return ids;
    end if;

    if p.schedule_id is not null and p.subject is not null then
        perform from onceward.events
        where schedule_id = any (array[p.schedule_id]) and subject = p.subject and (seq = 1 or epoch is null)
        order by schedule_id limit 1;
        if not found then
            return '{}';
        end if;
    end if;

    if (p.since is not null or p.until is not null) and p_high - p_low > short_scan then
        select greatest(p_low, low), least(p_high, high) into p_low, p_high
        from onceward.ids_in_period(coalesce(p.since, '-infinity'), coalesce(p.until, 'infinity'), p_low, p_high);
    end if;

    if p_high - p_low <= short_scan or num_nonnulls(p.subject, p.schedule_id, p.types) = 0 then
        execute by_id into ids using p, p_low, p_high, p_limit;
        return ids;
    end if;

    -- What is common fills a page from the nearest events, with no need to visit each subject's range.
    execute by_id into ids using p,
        case when p_last then p_high - short_scan else p_low end, case when p_last then p_high else p_low + short_scan end, p_limit;
    if cardinality(ids) = p_limit then
        return ids;
    end if;

    -- The page starts as the first event of each range. A range is read on only if its second would improve on that.
    ids := null;
    for head in execute format($sql$
        select *, array_agg(two[1]) over (order by two[1] %2$s rows between unbounded preceding and unbounded following) firsts
        from (
            select * from onceward.event_ranges($1.types, $1.subject, $1.schedule_id) range,
            lateral (select array(%1$s) as two offset 0) peek
            where two <> '{}' order by two[1] %2$s limit $4
        ) heads
    $sql$, format(of_range, 2), direction) using p, p_low, p_high, p_limit loop
        ids := coalesce(ids, head.firsts);
        if cardinality(ids) = p_limit then
            if p_last then p_low := ids[p_limit]; else p_high := ids[p_limit]; end if;
        end if;
        if head.two[2] between p_low and p_high then
            execute format(
                'select array(select unnest($5) as id union '
                'select e.id from (select $6 as type, $7 as owner) range, lateral (%s) e order by id %s limit $4)',
                format(of_range, '$4'), direction
            ) into ids using p, p_low, p_high, p_limit, ids,
                head.type::text collate "default", head.owner::text collate "default";
        end if;
    end loop;
    return coalesce(ids, '{}');
end $$;
-- The ids of events among which are a schedule's latest `p_limit` runs in a period, which does not include its end.
create or replace function onceward.find_runs(p_schedule text, p_since text, p_until text, p_limit integer) returns setof bigint
language sql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set jit = off
as $$
    select decided.id from (values (false, p_until), (true, '~')) range (is_span, ends_by), lateral (
        select id from onceward.events
        where type in ('run.started', 'run.duplicate', 'run.missed') and schedule_id = p_schedule
          and coalesce(facts -> 'count' > '1', false) = range.is_span
          and coalesce(facts ->> 'instant', facts ->> 'to') collate "C" between p_since and range.ends_by
          and coalesce(facts ->> 'instant', facts ->> 'from') collate "C" < p_until
        order by coalesce(facts ->> 'instant', facts ->> 'to') collate "C" desc
        limit p_limit
    ) decided
    union all
    select planned.id from onceward.tasks t, lateral (
        select id from onceward.events
        where stream = t.stream and type || '' = 'run.planned'
          and (facts ->> 'instant') collate "C" >= p_since and (facts ->> 'instant') collate "C" < p_until
        order by seq desc
        limit p_limit
    ) planned
    where t.kind = 'run' and t.schedule_id = p_schedule
$$;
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
-- Whether an execution was canceled by its timeout.
create or replace function onceward.timed_out(p_id bigint) returns boolean language sql stable
return (
    select true from onceward.events where stream = 'execution:' || p_id and type || '' = 'execution.timed_out'
    order by seq desc limit 1
) is not null;
-- Whether an execution that runs another again is a fork, and not a retry.
create or replace function onceward.is_fork(p_id bigint) returns boolean language sql stable
return coalesce((
    select facts ? 'forked_at' from onceward.events where stream = 'execution:' || p_id and type || '' = 'execution.seeded'
    order by seq limit 1
), false);
-- The other executions that run the same failure again: all that descend from the original, through retries of retries too.
-- A fork is the original of its own retries. `place` gives their order, and is negative for those before this one.
create or replace function onceward.reruns_of(p_id bigint) returns table (id bigint, status text, place bigint)
language sql stable rows 3
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
    with recursive originals (id, depth) as (
        select p_id, 0
        union all
        select first.retry_of::bigint, depth + 1 from originals o, lateral (
            select facts ->> 'retry_of' as retry_of from onceward.events where stream = 'execution:' || o.id and seq = 1 offset 0
        ) first
        where case when first.retry_of is not null then not onceward.is_fork(o.id) end
    ),
    family (id, event_id) as (
        (select id, 0::bigint from originals order by depth desc limit 1)
        union all
        select onceward.execution_of(rerun.stream), rerun.id from family f, lateral (
            select stream, id from onceward.events where facts ->> 'retry_of' = f.id::text offset 0
        ) rerun
    )
    select f.id, (select status from onceward.executions x where x.id = f.id),
           event_id - (select event_id from family where id = p_id)
    from family f where f.id <> p_id and event_id > 0
$$;
-- An execution's status, told apart further: `mended` once a rerun has succeeded, `superseded` while a newer one stands for it,
-- and `timedOut`.
create or replace function onceward.outcome_of(p_id bigint, p_status text) returns text language sql stable
return case when p_status in ('error', 'canceled') then (
    select case when bool_or(status = 'success') then 'mended'
                when p_status = 'canceled' and not onceward.timed_out(p_id) then 'canceled'
                when bool_or(place > 0) then 'superseded'
                when p_status = 'canceled' then 'timedOut'
                else 'error'
           end
    from onceward.reruns_of(p_id)
) else p_status end;
-- Whether an error or a timeout is still somebody's to deal with. A parent stands for a sub-workflow that it waited for.
create or replace function onceward.is_open_failure(p_id bigint, p_status text) returns boolean language sql stable cost 1000
return onceward.outcome_of(p_id, p_status) in ('error', 'timedOut') and exists (
    select from onceward.events where stream = 'execution:' || p_id and seq = 1
      and facts ->> 'mode' <> 'manual' and coalesce(facts -> 'ancestry' -> 'awaited_by', '[]') = '[]'
);
-- How many of the instants of a `run.missed` with these facts have an execution all the same, as after a backfill.
create or replace function onceward.made_up(p_schedule text, p_miss jsonb) returns bigint language sql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set jit = off
as $$
    select count(*) from (
        select from onceward.events
        where type in ('run.started', 'run.duplicate', 'run.missed') and schedule_id = p_schedule
          and coalesce(facts -> 'count' > '1', false) = false
          and coalesce(facts ->> 'instant', facts ->> 'to') collate "C" between p_miss ->> 'from' and p_miss ->> 'to'
          and type || '' = 'run.started' and stream !~ ':manual-'
        order by coalesce(facts ->> 'instant', facts ->> 'to') collate "C"
        limit (p_miss ->> 'count')::bigint
    ) started
$$;
-- The executions that ended in an error, were canceled or became dead letters in a period. Dead letters are few.
-- An index on `stopped_at` would make every execution's end rewrite its index entries, so this reads the log's indexes.
create or replace function onceward.stopped_between(p_since timestamptz, p_until timestamptz)
returns table (id bigint, workflow_id text, status text) language sql stable as $$
    (
        select onceward.execution_of(stream), subject, facts ->> 'status' from onceward.events
        where (epoch is null or task_state = 'done') and onceward.age_class(epoch, facts) collate "C" = 'failed'
          and at >= p_since and at < p_until and type || '' = 'execution.finished'
        order by at
    )
    union all (
        select id, workflow_id, status from onceward.executions
        where standing = 'crashed' and stopped_at >= p_since and stopped_at < p_until
        order by mode, created_at
    )
$$;
-- The executions that a worker claimed in a period. Only one that is created as claimed starts without a claim.
create or replace function onceward.claimed_between(p_since timestamptz, p_until timestamptz, p_workflow_id text)
returns table (id bigint) language sql stable as $$
    select onceward.execution_of(claim.stream)
    from onceward.ids_in_period(p_since, p_until, 0, (select max(id) from onceward.events)) ids,
    onceward.event_ranges('{task.claimed}', p_workflow_id, null) range,
    lateral (
        select stream from onceward.events e
        where e.type = any (array[range.type]) and coalesce(e.subject, '') = range.owner and e.id between ids.low and ids.high
          and e.id >> 8 between ids.low >> 8 and ids.high >> 8
        order by e.type offset 0
    ) claim
$$;
-- Which executions onceward.find_executions looks for. app/services/queries/executions.py describes the fields.
-- A period includes its start and not its end.
create type onceward.execution_filter as (
    statuses      text[],
    only_timeouts boolean,  -- of those that were canceled
    modes         text[],
    workflow_id   text collate "C",
    schedule_id   text collate "C",
    created_since timestamptz,
    created_until timestamptz,
    started_since timestamptz,
    started_until timestamptz,
    stopped_since timestamptz,  -- only with statuses that onceward.stopped_between knows
    stopped_until timestamptz,
    label_keys    text[] collate "C",  -- null for any key
    label_values  text[] collate "C",
    sent_key      text,
    dedup_prefix  text collate "C",
    only_open     boolean
);
-- The newest executions before (`p_at`, `p_id`) that pass the filter. The most selective condition chooses the index.
-- Conditions use `= any`, and the settings forbid sorting, so that no index but that one gives a statement its order.
create or replace function onceward.find_executions(p onceward.execution_filter, p_at timestamptz, p_id bigint, p_limit integer)
returns setof onceward.executions
language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set enable_incremental_sort = off
set enable_hashjoin = off set enable_mergejoin = off set jit = off
as $$
declare
    deleted constant text[] := array(select id from onceward.workflows where deleted_at is not null);
    matching constant text := $sql$
        (x.created_at, x.id) < ($2, $3) and x.status = any ($1.statuses) and x.workflow_id <> all ($5)
          and x.mode || '' = any ($1.modes)
          and ($1.workflow_id is null or x.workflow_id = any (array[$1.workflow_id]))
          and ($1.schedule_id is null or x.schedule_id = any (array[$1.schedule_id]))
          and ($7 is null or x.created_at >= $7)
          and ($1.started_since is null or x.started_at >= $1.started_since)
          and ($1.started_until is null or x.started_at < $1.started_until)
          and ($1.stopped_since is null or x.stopped_at >= $1.stopped_since)
          and ($1.stopped_until is null or x.stopped_at < $1.stopped_until)
          and (not $1.only_timeouts or x.status <> 'canceled' or onceward.timed_out(x.id))
          and ($1.only_open is not true or onceward.is_open_failure(x.id, x.status))
          and ($1.label_values is null or not exists (
              select from unnest($1.label_keys, $1.label_values) wanted (key, value)
              where not exists (
                  select from onceward.labels l
                  where l.execution_id = x.id and l.value || '' = wanted.value and l.key = coalesce(wanted.key, l.key)
                  offset 0
              )
              offset 0
          ))
    $sql$;
    -- `offset 0` makes each of these a look-up by the primary key.
    by_id constant text :=
        'select x.* from (select * from onceward.executions where id = found.id offset 0) x where' || matching;
    newest constant text := 'select * from (%s) x order by created_at desc, id desc limit $4';
    leading_column constant text := case
        when p.schedule_id is not null then 'schedule_id' when p.workflow_id is not null then 'workflow_id' else 'standing'
    end;
    common constant integer := 2000;
    until constant timestamptz := least(p.created_until, p.started_until, p.stopped_until);
    -- Most matches were created in the period in which they started or stopped, and the walk by creation ends there.
    -- Without successes it is short enough to go all the way.
    walk_ends timestamptz := coalesce(p.stopped_since, case when 'success' = any (p.statuses) then p.started_since end);
    rarest record;
    candidates text;
    listed integer;
begin
    -- Given two upper bounds, an index scan would start at either and walk to the other.
    if until <= p_at then
        select until, 0 into p_at, p_id;
    end if;

    select wanted.value, (select count(*) from (select from onceward.labels where value = wanted.value limit common) l)
    into rarest from unnest(p.label_values) wanted (value) order by 2 limit 1;
    if p.sent_key is not null or rarest.count < common then
        walk_ends := null;
    end if;

    if p.workflow_id = any (deleted) then
        return;
    elsif p.sent_key is not null then
        candidates := format($sql$
            select x.* from (
                select split_part(stream, ':', 2)::bigint as id from onceward.events
                where facts ->> 'idempotency_key' = $1.sent_key
                union
                select split_part(stream, ':', 2)::bigint from onceward.events
                where dedup_key >= $1.dedup_prefix and dedup_key < $1.dedup_prefix || '~'
            ) found, lateral (%s) x
        $sql$, by_id);
    elsif rarest.count < common or rarest.count = common and leading_column = 'standing' and 'success' = any (p.statuses) then
        candidates := format($sql$
            select x.* from (
                select distinct on (created_at, execution_id) created_at, execution_id as id from onceward.labels
                where value = $6 and (created_at, execution_id) < ($2, $3) and ($7 is null or created_at >= $7)
                order by created_at desc, execution_id desc
            ) found, lateral (%s) x
            order by found.created_at desc, found.id desc limit $4
        $sql$, by_id);
    else
        -- A range is the executions of one standing and mode, in order. Those that run are few, and have a task that was claimed.
        candidates := format($sql$
            select x.* from unnest($1.statuses) range (status), unnest($1.modes) m (mode),
            lateral (
                select x.* from onceward.executions x
                where %1$s and x.status = range.status and x.mode = m.mode and x.standing %3$s
                order by x.%2$I desc, x.created_at desc, x.id desc limit $4
            ) x
            where range.status <> 'running'
            union all
            select x.* from (
                select split_part(stream, ':', 2)::bigint as id from (
                    select stream from onceward.tasks
                    where kind = 'execution' and state in ('running', 'suspect') and due_at is not null
                    union all (
                        select stream from onceward.tasks
                        where kind = 'execution' and state = 'waiting' and epoch > 0
                          and due_at <= onceward.now() + interval '65 seconds'  -- in a short wait, out of memory
                        order by due_at
                    )
                ) claimed
                where 'running' = any ($1.statuses)
                offset 0
            ) found, lateral (%4$s and x.status = 'running') x
        $sql$, matching, leading_column,
            case leading_column when 'standing' then '= any (array[range.status])' else '= range.status' end, by_id
        );
    end if;
    return query execute format(newest, candidates)
    using p, p_at, p_id, p_limit, deleted, rarest.value, greatest(p.created_since, walk_ends);
    get diagnostics listed = row_count;

    -- The rest were created before the period: they queued or waited. The log has them under the time that is asked for.
    if listed < p_limit and walk_ends > coalesce(p.created_since, '-infinity') then
        if walk_ends <= p_at then
            select walk_ends, 0 into p_at, p_id;
        end if;
        candidates := case when p.stopped_since is null then $sql$
            select distinct id from onceward.claimed_between($1.started_since, coalesce($1.started_until, 'infinity'), $1.workflow_id)
        $sql$ else $sql$
            select id from onceward.stopped_between($1.stopped_since, coalesce($1.stopped_until, 'infinity'))
            where status = any ($1.statuses) and workflow_id = coalesce($1.workflow_id, workflow_id)
        $sql$ end;
        return query execute format(newest, format('select x.* from (%s) found, lateral (%s) x', candidates, by_id))
        using p, p_at, p_id, p_limit - listed, deleted, rarest.value, p.created_since;
    end if;
end $$;
-- Release 0.1.0 calls this overload. It hands over to functions/find_executions.sql.
create or replace function onceward.find_executions(
    p onceward.execution_search, p_at timestamptz, p_id bigint, p_limit integer
)
returns setof onceward.executions language sql stable as $$
    select * from onceward.find_executions(
        jsonb_populate_record(
            null::onceward.execution_filter,
            to_jsonb(p) || jsonb_build_object('created_since', p.since, 'created_until', p.until, 'only_timeouts', false)
        ),
        p_at, p_id, p_limit
    )
$$;

drop function onceward.lanes;

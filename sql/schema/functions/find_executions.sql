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

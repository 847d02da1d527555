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

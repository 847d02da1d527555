-- An execution can be created for a later time.
-- Folds new events into onceward.executions. `onceward verify` checks the result with app/services/executions/summary.py.
-- The settings make it look each row up by its key, however small the table was when the plan was made.
create or replace function onceward.project_executions() returns trigger
language plpgsql set enable_hashjoin = off set enable_mergejoin = off
as $$
begin
    -- One that also ends in this statement gets its last state at once, which spares the table a dead row.
    insert into onceward.executions (
        id, workflow_id, version_id, mode, status, created_at, started_at, stopped_at, wait_till, schedule_id
    )
    select
        split_part(stream, ':', 2)::bigint, facts ->> 'workflow_id', (facts ->> 'version_id')::uuid, facts ->> 'mode',
        coalesce(ending, case task_state when 'running' then 'running' else 'new' end),
        at,
        case task_state when 'running' then at end,
        case when ending is not null then at end,
        case task_state when 'blocked' then task_due end,
        schedule_id
    from (
        select stream, type, facts, at, task_state, task_due, schedule_id,
               lead(facts ->> 'status') over (partition by stream order by seq) as ending
        from appended
        where type in ('execution.created', 'execution.finished')
    ) ends
    where type = 'execution.created';

    update onceward.executions x
    set status = case moved.type
            when 'task.claimed' then 'running'
            when 'task.dead' then 'crashed'
            when 'task.requeued' then 'new'
            when 'execution.waiting' then 'waiting'
            else moved.facts ->> 'status'
        end,
        started_at = coalesce(x.started_at, case moved.type when 'task.claimed' then moved.at end),
        stopped_at = case when moved.type in ('task.dead', 'execution.finished') then moved.at end,
        wait_till = case moved.type when 'execution.waiting' then moved.task_due end
    from (
        select split_part(stream, ':', 2)::bigint as id, type, facts, at, task_due
        from appended
        where starts_with(stream, 'execution:')
          and type in ('task.claimed', 'task.dead', 'task.requeued', 'execution.waiting', 'execution.finished')
        offset 0  -- only the ids of executions are numbers, so the filter must run before the cast
    ) moved
    where x.id = moved.id and x.status not in ('success', 'error', 'canceled');

    return null;
end $$;

create or replace trigger project_executions after insert on onceward.events
referencing new table as appended for each statement execute function onceward.project_executions();

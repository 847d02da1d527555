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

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

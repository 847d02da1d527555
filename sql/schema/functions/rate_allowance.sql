-- How many tasks the rate lets through now, up to `p_most`. Each one follows by a whole period the start of the one
-- `rate_limit` places before it, so no window holds more starts, however long admitted tasks waited for a worker.
create or replace function onceward.rate_allowance(p_gate onceward.gates, p_most integer) returns integer language plpgsql as $$
declare
    oldest record;
begin
    select recent.place, started.at + make_interval(secs => p_gate.rate_seconds) as ends_at into oldest
    from (
        select stream, seq, row_number() over (order by id desc) as place
        from onceward.events
        where type = 'task.admitted' and facts ->> 'gate' = p_gate.name collate "default"
        order by id desc
        limit p_most offset greatest(p_gate.rate_limit - p_most, 0)
    ) recent,
    lateral (
        select coalesce((
            select e.at from onceward.events e
            where e.stream = recent.stream and e.seq > recent.seq and e.task_state = 'running'
            order by e.seq
            limit 1
        ), onceward.now()) as at
    ) started
    where recent.place <= p_gate.rate_limit and started.at + make_interval(secs => p_gate.rate_seconds) > onceward.now()
    order by recent.place desc
    limit 1;

    if oldest.place = p_gate.rate_limit then
        update onceward.gates set shut_until = oldest.ends_at where name = p_gate.name;
    end if;
    return least(p_gate.rate_limit - coalesce(oldest.place, 0), p_most);
end $$;

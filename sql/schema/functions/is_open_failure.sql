-- Whether an error or a timeout is still somebody's to deal with. A parent stands for a sub-workflow that it waited for.
create or replace function onceward.is_open_failure(p_id bigint, p_status text) returns boolean language sql stable cost 1000
return onceward.outcome_of(p_id, p_status) in ('error', 'timedOut') and exists (
    select from onceward.events where stream = 'execution:' || p_id and seq = 1
      and facts ->> 'mode' <> 'manual' and coalesce(facts -> 'ancestry' -> 'awaited_by', '[]') = '[]'
);

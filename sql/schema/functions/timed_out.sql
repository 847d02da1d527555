-- Whether an execution was canceled by its timeout.
create or replace function onceward.timed_out(p_id bigint) returns boolean language sql stable
return (
    select true from onceward.events where stream = 'execution:' || p_id and type || '' = 'execution.timed_out'
    order by seq desc limit 1
) is not null;

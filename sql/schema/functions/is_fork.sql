-- Whether an execution that runs another again is a fork, and not a retry.
create or replace function onceward.is_fork(p_id bigint) returns boolean language sql stable
return coalesce((
    select facts ? 'forked_at' from onceward.events where stream = 'execution:' || p_id and type || '' = 'execution.seeded'
    order by seq limit 1
), false);

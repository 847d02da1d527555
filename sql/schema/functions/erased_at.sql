-- When an execution was erased, or null.
create or replace function onceward.erased_at(p_id bigint) returns timestamptz language sql stable
return (
    select case type when 'execution.erased' then at end from onceward.events
    where stream = 'execution:' || p_id order by seq desc limit 1
);

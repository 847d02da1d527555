-- The id of a stream's execution, or null for a stream of another kind. Joins state this and its reverse, so that the
-- planner can start from either side.
create or replace function onceward.execution_of(stream text) returns bigint language sql immutable parallel safe
return case when starts_with(stream, 'execution:') then substr(stream, 11)::bigint end;

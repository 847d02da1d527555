-- Which of a workflow's settings for saving data applies to an execution (see tables/unsaved.sql).
create or replace function onceward.execution_kind(mode text, status text) returns text language sql immutable
return case when mode = 'manual' then 'manual' when status = 'success' then 'success' else 'failure' end;

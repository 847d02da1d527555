-- The clock that every decision about time reads. Tests replace it to move time.
create or replace function onceward.now() returns timestamptz
language sql stable as 'select statement_timestamp()';

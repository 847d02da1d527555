-- One row for each label of an execution.
-- The views are public (docs/reference/sql.md), so columns are only ever added, at the end.
create or replace view onceward.v_labels as
select execution_id, key, value from onceward.labels;

-- Executions can be found by when they started or failed.
\ir ../../schema/functions/event_ranges.sql
\ir ../../schema/functions/find_events.sql
\ir ../../schema/functions/find_runs.sql
\ir ../../schema/functions/survey_tasks.sql
\ir ../../schema/functions/timed_out.sql
\ir ../../schema/functions/is_fork.sql
\ir ../../schema/functions/reruns_of.sql
\ir ../../schema/functions/outcome_of.sql
\ir ../../schema/functions/is_open_failure.sql
\ir ../../schema/functions/made_up.sql
\ir ../../schema/functions/stopped_between.sql
\ir ../../schema/functions/claimed_between.sql
\ir ../../schema/types/execution_filter.sql
\ir ../../schema/functions/find_executions.sql
\ir ../../schema/deprecated/find_executions.sql

drop function onceward.lanes;

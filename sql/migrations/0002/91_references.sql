\ir ../../schema/functions/filled.sql
\ir ../../schema/views/whole_events.sql
\ir ../../schema/views/v_events.sql
\ir ../../schema/views/v_node_runs.sql

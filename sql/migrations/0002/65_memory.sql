\ir ../../schema/tables/memory.sql
\ir ../../schema/views/live_memory.sql
\ir ../../schema/functions/project_memory.sql
\ir ../../schema/functions/holds_memory.sql
\ir ../../schema/functions/project_removal.sql
\ir ../../schema/functions/admit.sql

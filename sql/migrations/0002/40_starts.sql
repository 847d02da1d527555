-- An execution can be created for a later time.
\ir ../../schema/functions/project_executions.sql

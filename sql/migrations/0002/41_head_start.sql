-- One write can hold a task from its creation to its end.
\ir ../../schema/functions/append.sql

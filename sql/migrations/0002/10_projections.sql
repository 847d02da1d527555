drop trigger project_tickets on onceward.events;
drop function onceward.project_tickets;

\ir ../../schema/functions/project_tasks.sql
\ir ../../schema/functions/replay.sql

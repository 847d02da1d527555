\ir ../../schema/tables/messages.sql
\ir ../../schema/tables/waiters.sql
\ir ../../schema/functions/project_mailboxes.sql
\ir ../../schema/tables/requests.sql
\ir ../../schema/functions/start.sql
\ir ../../schema/functions/send.sql

-- One transaction's locks hold up only the writes that need them.
\ir ../../schema/functions/append_or_time_out.sql
\ir ../../schema/functions/try_lock_execution.sql
\ir ../../schema/functions/try_lock_appends.sql
\ir ../../schema/functions/forget_unless_locked.sql
\ir ../../schema/functions/rehearse_append.sql
\ir ../../schema/functions/lock_due.sql

\ir ../../schema/functions/commit_synchronously.sql

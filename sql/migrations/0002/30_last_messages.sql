\ir ../../schema/tables/last_messages.sql

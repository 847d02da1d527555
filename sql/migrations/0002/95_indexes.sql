-- Instances rebuild bloated indexes, and replace events_by_subject with a smaller one, without holding up writers.
\ir ../../schema/tables/index_upkeep.sql
\ir ../../schema/functions/index_replacements.sql
\ir ../../schema/functions/next_index_step.sql

do $$
declare
    step text;
begin
    while pg_relation_size('onceward.events') < 16 * 1024 * 1024 loop
        select statement into step from onceward.index_replacements();
        exit when not found;
        execute replace(step, ' concurrently', '');
    end loop;
end $$;

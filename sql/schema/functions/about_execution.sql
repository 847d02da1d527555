-- What a list shows of an execution beside its row. `labeled` is the data of the event that holds its exact labels.
create or replace function onceward.about_execution(p_id bigint, p_mode text, p_status text)
returns table (retry_of text, retry_success_id bigint, labeled json)
language sql stable as $$
    select
        (select facts ->> 'retry_of' from onceward.events
         where p_mode in ('retry', 'manual') and stream = 'execution:' || p_id and seq = 1),
        (select e.retry from (
             select split_part(stream, ':', 2)::bigint as retry from onceward.events
             where p_status in ('error', 'canceled') and facts ->> 'retry_of' = p_id::text
             order by id offset 0
         ) e
         where (select status from onceward.executions where id = e.retry) = 'success' limit 1),
        (select data from onceward.events
         where stream = 'execution:' || p_id and seq = (select seq from onceward.labels where execution_id = p_id limit 1))
$$;

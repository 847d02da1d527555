-- Removes the derived rows of streams that have left the log, and has their blobs checked.
create or replace function onceward.project_removal() returns trigger
language plpgsql set enable_seqscan = off set jit = off
as $$
begin
    delete from onceward.executions
    where id = any (array(select split_part(stream, ':', 2)::bigint from removed where type = 'execution.created'));

    delete from onceward.labels
    where execution_id = any (array(select split_part(stream, ':', 2)::bigint from removed where type = 'execution.labeled'));

    delete from onceward.memory where position = any (array(select id from removed where starts_with(type, 'memory.')));

    update onceward.blobs set check_at = onceward.now()
    where stream = any (array(select distinct stream from removed));

    return null;
end $$;

create or replace trigger project_removal after delete on onceward.events
referencing old table as removed for each statement execute function onceward.project_removal();

-- Replaces an execution's rows in onceward.labels. `onceward verify` checks them with app/services/executions/labels.py.
-- Labels lose their signatures on the way into the table, since a view that hid them could not use its index.
create or replace function onceward.project_labels() returns trigger language plpgsql set enable_seqscan = off as $$
declare
    labeled constant bigint := split_part(new.stream, ':', 2);
begin
    delete from onceward.labels where execution_id = labeled;
    insert into onceward.labels (execution_id, created_at, seq, key, value)
    select labeled, created.at, new.seq, label.key, onceward.without_resume_signatures(label.value)
    from onceward.events created, jsonb_each_text(onceward.readable(new.data) -> 'labels') label
    where created.stream = new.stream and created.seq = 1;
    return null;
end $$;

create or replace trigger project_labels after insert on onceward.events
for each row when (new.type = 'execution.labeled') execute function onceward.project_labels();

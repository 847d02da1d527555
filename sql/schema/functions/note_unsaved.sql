-- Fills onceward.unsaved for each new version of a workflow.
create or replace function onceward.note_unsaved() returns trigger language plpgsql as $$
begin
    insert into onceward.unsaved select new.workflow_id, new.id, kind, setting from onceward.unsaved_kinds(new.document);
    return null;
end $$;

create or replace trigger note_unsaved after insert on onceward.workflow_versions
for each row execute function onceward.note_unsaved();

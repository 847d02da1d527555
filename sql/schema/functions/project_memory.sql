-- Lists an event in onceward.memory. `onceward verify` checks the result with app/services/memory.py.
create or replace function onceward.project_memory() returns trigger language plpgsql as $$
declare
    kept constant jsonb := case when new.facts ? 'erased' then '{}' else new.facts end;
begin
    insert into onceward.memory (position, stream, store, entries, size, voids_from, searched_at)
    values (
        new.id, new.stream, new.facts ->> 'store', coalesce((kept ->> 'count')::integer, 0),
        coalesce((kept ->> 'size')::integer, 0), (new.facts ->> 'voids_from')::bigint,
        case new.type when 'memory.searched' then new.at end
    );
    return null;
end $$;

create or replace trigger project_memory after insert on onceward.events
for each row when (new.type in ('memory.changed', 'memory.searched')) execute function onceward.project_memory();

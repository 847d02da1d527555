-- A stored value with what its references name, as in engine/history/references.py. `sources` has events' data by seq.
create or replace function onceward.filled(value jsonb, refs jsonb, sources jsonb) returns jsonb
language plpgsql immutable parallel safe
as $$
begin
    if refs is null then
        return value;
    elsif jsonb_typeof(refs) = 'array' then
        return sources #> array(select jsonb_array_elements_text(refs));
    elsif jsonb_typeof(value) = 'array' then
        return (
            select jsonb_agg(onceward.filled(part, refs -> (place - 1)::text, sources) order by place)
            from jsonb_array_elements(value) with ordinality parts (part, place)
        );
    end if;
    return value || (select jsonb_object_agg(key, onceward.filled(value -> key, below, sources)) from jsonb_each(refs) parts (key, below));
end $$;

-- The tickets of one key in order, or with a null key those of the whole gate.
create or replace function onceward.queue_at(p_gate text, p_key text, p_held boolean, p_limit bigint)
returns setof onceward.tickets language sql stable as $$
    (select * from onceward.tickets where p_key is null and gate = p_gate and held = p_held
     order by position limit p_limit)
    union all
    (select * from onceward.tickets where lane = p_gate || ' ' || p_key and held = p_held
     order by position limit p_limit)
$$;

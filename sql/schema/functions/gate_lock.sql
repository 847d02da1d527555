-- The key of the advisory lock that is held to admit at a gate or to change it. Appends never take it.
create or replace function onceward.gate_lock(p_gate text) returns bigint
language sql immutable as $$ select hashtextextended('gate ' || p_gate, 0) $$;

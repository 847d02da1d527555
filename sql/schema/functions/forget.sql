-- The only way to remove events: each stream loses those up to a `seq`.
create or replace function onceward.forget(p_streams text[], p_up_to integer[]) returns void
language plpgsql set enable_hashjoin = off set enable_mergejoin = off set jit = off
as $$
begin
    perform set_config('onceward.forgetting', 'on', true);
    delete from onceward.events e
    using unnest(p_streams, p_up_to) old (stream, up_to)
    where e.stream = old.stream and e.seq <= old.up_to;
    perform set_config('onceward.forgetting', '', true);
end $$;

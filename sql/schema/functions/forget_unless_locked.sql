-- onceward.forget, but it spares the streams of which another transaction holds a row, and finds them by halving.
create or replace function onceward.forget_unless_locked(p_streams text[], p_up_to integer[]) returns void
language plpgsql set lock_timeout = '10ms'
as $$
declare
    half constant integer := cardinality(p_streams) / 2;
begin
    perform onceward.forget(p_streams, p_up_to);
exception when lock_not_available then
    if half > 0 then
        perform onceward.forget_unless_locked(p_streams[:half], p_up_to[:half]);
        perform onceward.forget_unless_locked(p_streams[half + 1:], p_up_to[half + 1:]);
    end if;
end $$;

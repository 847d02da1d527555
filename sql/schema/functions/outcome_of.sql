-- An execution's status, told apart further: `mended` once a rerun has succeeded, `superseded` while a newer one stands for it,
-- and `timedOut`.
create or replace function onceward.outcome_of(p_id bigint, p_status text) returns text language sql stable
return case when p_status in ('error', 'canceled') then (
    select case when bool_or(status = 'success') then 'mended'
                when p_status = 'canceled' and not onceward.timed_out(p_id) then 'canceled'
                when bool_or(place > 0) then 'superseded'
                when p_status = 'canceled' then 'timedOut'
                else 'error'
           end
    from onceward.reruns_of(p_id)
) else p_status end;

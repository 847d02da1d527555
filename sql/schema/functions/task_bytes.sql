-- What a task counts for in the budget of memory. `bytes_of` in scheduler/worker/capacity.py gives the same for a history.
create or replace function onceward.task_bytes(p_stream text) returns bigint
language plpgsql stable set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
as $$
begin
    return 8192 + (
        select sum(case when facts ? 'blobs' then coalesce((facts ->> 'bytes')::bigint, 16777216) else length(data::text) end)
        from onceward.events
        where stream = p_stream collate "C"
    );
end $$;

-- What a task counts for in the budget of memory. `bytes_of` in scheduler/worker/capacity.py gives the same for a history.
-- It returns a table, so that it is inlined: a call for each task would take a tenth of a claim.
create or replace function onceward.task_bytes(p_stream text) returns table (bytes bigint) language sql stable as $$
    select 8192 + sum(case when facts ? 'blobs' then coalesce((facts ->> 'bytes')::bigint, 16777216) else length(data::text) end)::bigint
    from onceward.events
    where stream = p_stream collate "C"
$$;

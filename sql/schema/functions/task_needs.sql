-- The memory that a task would take from a worker, and whose share that is. It is a function so that a plan that was made
-- on empty tables uses the indexes too.
create or replace function onceward.task_needs(p_stream text, out bytes bigint, out holder text)
language plpgsql stable set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
begin
    select size.bytes, coalesce(t.holder, t.subject, '') into bytes, holder
    from onceward.tasks t, onceward.task_bytes(p_stream) size
    where t.stream = p_stream collate "C";
end $$;

-- Takes the locks that the writes need without waiting, and returns the appends for which one is held by another
-- transaction. It cannot see what only an insert meets, such as a dedup key that is not committed yet.
create or replace function onceward.try_lock_appends(p_writes onceward.write[]) returns setof integer
language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
begin
    return query
    select distinct w.append from unnest(p_writes) w
    where not pg_try_advisory_xact_lock_shared(hashtextextended(w.guard, 0))
       or not pg_try_advisory_xact_lock(hashtextextended(w.alone_at, 0))
       or case when w.needs_task then
              (select count(*) from onceward.tasks t where t.stream = w.stream)
                  > (select count(*) from (select from onceward.tasks t where t.stream = w.stream for update skip locked) free)
              or w.task_state is not null and (
                  not onceward.try_lock_execution(w.stream)
                  or (select count(*) from onceward.tickets t where t.stream = w.stream)
                      > (select count(*) from (select from onceward.tickets t where t.stream = w.stream for update skip locked) free)
              )
          when w.after_seq is null then not pg_try_advisory_xact_lock(hashtextextended(w.stream, 0))
          end;
end $$;

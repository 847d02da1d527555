-- One transaction's locks hold up only the writes that need them.
-- onceward.append, but the rest of the transaction waits no longer than `p_lock_ms` for any one lock.
-- The limit begins once the tables are locked: a rebuild or a migration stops every append alike, so none gains by it.
create or replace function onceward.append_or_time_out(
    p_instance text, p_writes onceward.write[], p_entries onceward.entry[], p_not_before timestamptz, p_lock_ms integer
)
returns table (refused integer, verdict text, other_stream text)
language plpgsql
as $$
begin
    lock onceward.tasks in row share mode;
    lock onceward.events, onceward.executions in row exclusive mode;
    perform set_config('lock_timeout', p_lock_ms::text, true);
    return query select * from onceward.append(p_instance, p_writes, p_entries, p_not_before);
end $$;
-- Locks the row that moving a stream's task may update, if there is one. False if another transaction holds it.
create or replace function onceward.try_lock_execution(p_stream text) returns boolean
language plpgsql set enable_seqscan = off
as $$
declare
    wanted constant bigint := onceward.execution_of(p_stream);
begin
    if wanted is null then
        return true;
    end if;
    perform from onceward.executions where id = wanted for no key update skip locked;
    return found or not exists (select from onceward.executions where id = wanted);
end $$;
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
-- Inserts an event and takes it back. That fails, or waits, wherever a real one would: it needs room in the log and its
-- indexes, and leaves the transaction with something to flush and to send to a synchronous standby.
create or replace function onceward.rehearse_append() returns void language plpgsql as $$
begin
    insert into onceward.events (at, instance, stream, seq, type, version, progress, facts, data)
    values (onceward.now(), '', 'rehearsal:' || pg_current_xact_id(), 1, 'rehearsal', 1, false, '{}', '{}');
    raise sqlstate 'OW000';
exception when sqlstate 'OW000' then
    null;
end $$;
-- Serves the claim of a suspect and the reaper (running, whose due time is the end of the lease). Uses tasks_due
-- once for each priority, highest first, and stops when it has enough.
create or replace function onceward.lock_due(p_kind text, p_state text, p_ahead double precision, p_limit integer)
returns table (stream text, epoch integer, owner text)
language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
begin
    return query
    select due.* from generate_series(10, -10, -1) levels (priority),
    lateral (
        select t.stream::text, t.epoch, t.owner from onceward.tasks t
        where t.kind = p_kind collate "C" and t.state = p_state collate "C" and t.priority = levels.priority
          and t.due_at <= onceward.now() + make_interval(secs => p_ahead)
          and (p_state = 'running' or onceward.try_lock_execution(t.stream))  -- a claim would wait for that row
        order by t.due_at
        limit p_limit
        for update skip locked
    ) due
    limit p_limit;
end $$;

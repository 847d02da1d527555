-- Uses up to `p_most` of a gate's nudges. Returns the tasks to admit, each with the length of its stream, and those
-- to cancel because another replaces them. The caller appends their events in the same transaction.
create or replace function onceward.admit(p_gate text, p_most integer)
returns table (stream text, seq integer, "position" bigint, next_gate text, next_key text, replaced_by text)
language plpgsql
set plan_cache_mode = force_generic_plan
set enable_seqscan = off
set enable_bitmapscan = off
set jit = off
as $$
declare
    limits onceward.gates;
    allowance integer := p_most;
begin
    if not pg_try_advisory_xact_lock(onceward.gate_lock(p_gate)) then
        return;
    end if;

    select * into limits from onceward.gates g where g.name = p_gate;
    if limits.paused then
        return;
    end if;
    if limits.rate_limit is not null then
        allowance := onceward.rate_allowance(limits, p_most);
    end if;
    if starts_with(p_gate, 'overlap:') then
        limits.concurrency := 1;
        -- An append that has found the gate free holds this until its own permit can be seen.
        if not pg_try_advisory_xact_lock_shared(hashtextextended(p_gate, 0)) then
            return;
        end if;
    end if;

    -- One statement, so it sees the change behind each nudge that it removes.
    return query
    with nudged as (
        select n.id, case when limits.per_key then n.key end as key
        from onceward.nudges n
        where n.gate = p_gate
        order by n.id
        limit p_most
    ),
    openings as materialized (
        select n.key, least(count(*), case when limits.concurrency is not null then limits.concurrency - (
            select count(distinct t.position) from onceward.queue_at(p_gate, n.key, true, null) t
        ) end) as room
        from nudged n
        group by n.key
    ),
    -- The nth nudge of a key stands for the nth task in its queue.
    paired as (
        select n.id, t.stream, t.position, t.next_gate, t.next_key, count(t.stream) over (order by n.id) as turn
        from (select n.*, row_number() over (partition by n.key order by n.id) as place from nudged n) n
        left join (
            select o.key as of_key, t.*, row_number() over (partition by o.key order by t.position) as place
            from openings o, onceward.queue_at(p_gate, o.key, false, greatest(o.room, 0)) t
        ) t on t.of_key is not distinct from n.key and t.place = n.place
    ),
    used as (
        delete from onceward.nudges n
        where n.gate = p_gate
          and n.id = any (array(select p.id from paired p where p.stream is null or p.turn <= allowance))
    ),
    newest as materialized (
        select * from onceward.tickets t where t.gate = p_gate and t.held = false order by t.position desc limit 1
    )
    select p.stream::text, (select max(e.seq) from onceward.events e where e.stream = p.stream),
           p.position, p.next_gate::text, p.next_key::text, null
    from paired p
    where p.stream is not null and p.turn <= allowance
    union all
    select t.stream, null, t.position, null, null, newest.stream::text
    from newest, unnest(array[true, false]) held, onceward.queue_at(p_gate, null, held.held, p_most) t
    where newest.replaces and t.position < newest.position
      and (select true from onceward.events e where e.dedup_key = 'replaced:' || t.position) is null;
end $$;

-- Derived from the log: which events make up each chat session and each vector store. The entries stay in the events.
create table onceward.memory (
    position    bigint primary key,          -- the event's id
    stream      text collate "C" not null,
    store       text collate "C" not null,   -- a digest
    entries     integer not null,            -- none once it is erased
    size        integer not null,
    voids_from  bigint,                      -- the store's earlier events no longer count, from this position on
    searched_at timestamptz                  -- only of a search, which adds nothing
);

create index memory_of_stream on onceward.memory (stream);
create index memory_entries on onceward.memory (store, position) where entries > 0;
create index memory_voids on onceward.memory (store, position) where voids_from is not null;
create index memory_searches on onceward.memory (store, searched_at) where searched_at is not null;
-- The events whose entries a store holds now.
create or replace view onceward.live_memory as
select m.position, m.stream, m.store, m.entries, m.size
from onceward.memory m
where m.entries > 0 and (
    select true from onceward.memory later
    where later.store = m.store and later.position > m.position and later.voids_from <= m.position
    order by later.position desc
    limit 1
) is null;
-- Lists an event in onceward.memory. `onceward verify` checks the result with app/services/memory.py.
create or replace function onceward.project_memory() returns trigger language plpgsql as $$
declare
    kept constant jsonb := case when new.facts ? 'erased' then '{}' else new.facts end;
begin
    insert into onceward.memory (position, stream, store, entries, size, voids_from, searched_at)
    values (
        new.id, new.stream, new.facts ->> 'store', coalesce((kept ->> 'count')::integer, 0),
        coalesce((kept ->> 'size')::integer, 0), (new.facts ->> 'voids_from')::bigint,
        case new.type when 'memory.searched' then new.at end
    );
    return null;
end $$;

create or replace trigger project_memory after insert on onceward.events
for each row when (new.type in ('memory.changed', 'memory.searched')) execute function onceward.project_memory();
-- Whether retention must keep an execution for what it did to a store: its documents have been searched since
-- `p_since`, or entries that it removed would come back.
create or replace function onceward.holds_memory(p_stream text, p_since timestamptz) returns boolean
language plpgsql stable set enable_seqscan = off set jit = off
as $$
begin
    return exists (
        select from onceward.live_memory own
        where own.stream = p_stream collate "C"
          and exists (select from onceward.memory search where search.store = own.store and search.searched_at > p_since)
    ) or exists (
        select from onceward.memory own
        where own.stream = p_stream collate "C" and own.voids_from is not null
          and exists (
              select from onceward.memory old
              where old.store = own.store and old.entries > 0 and old.stream <> own.stream
                and old.position >= own.voids_from and old.position < own.position
          )
          and not exists (
              select from onceward.memory later
              where later.store = own.store and later.position > own.position and later.stream <> own.stream
                and later.voids_from <= own.voids_from
          )
    );
end $$;
-- Removes the derived rows of streams that have left the log, and has their blobs checked.
create or replace function onceward.project_removal() returns trigger
language plpgsql set enable_seqscan = off set jit = off
as $$
begin
    delete from onceward.executions
    where id = any (array(select split_part(stream, ':', 2)::bigint from removed where type = 'execution.created'));

    delete from onceward.labels
    where execution_id = any (array(select split_part(stream, ':', 2)::bigint from removed where type = 'execution.labeled'));

    delete from onceward.memory where position = any (array(select id from removed where starts_with(type, 'memory.')));

    update onceward.blobs set check_at = onceward.now()
    where stream = any (array(select distinct stream from removed));

    return null;
end $$;

create or replace trigger project_removal after delete on onceward.events
referencing old table as removed for each statement execute function onceward.project_removal();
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

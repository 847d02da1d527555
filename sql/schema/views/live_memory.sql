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

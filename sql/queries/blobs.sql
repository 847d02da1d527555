-- name: reserve
-- The row comes before the bytes, so a store never holds anything that the database does not know of.
insert into onceward.blobs as b (stream, digest, store, check_at)
select $1, digest, $3, onceward.now() + $4::interval from unnest($2::text[]) digest order by digest
on conflict (stream, digest) do update
set check_at = excluded.check_at, store = case when b.written then b.store else excluded.store end
returning id, digest, written

-- name: fill
update onceward.blobs set written = true, store = $2, content = $3 where id = $1 and not written

-- name: find
select id, store, content from onceward.blobs where stream = $1 and digest = $2 and written

-- name: check_soon
update onceward.blobs set check_at = onceward.now() + $2::interval
where id = any (array(select id from onceward.blobs where stream = any ($1::text[]) for update skip locked))

-- name: check_due
-- Detaches those whose stream is gone, or was never written. If they are still here after $2, they come up again.
with due as (
    select id, (select true from onceward.events e where e.stream = b.stream limit 1) as needed
    from onceward.blobs b
    where check_at <= onceward.now()
    order by check_at
    limit $1
    for update skip locked
)
update onceward.blobs b
set stream = case when due.needed then b.stream end,
    check_at = onceward.now() + case when due.needed then $3::interval else $2::interval end
from due
where b.id = any (array(select id from due)) and b.id = due.id
returning b.id, b.store, b.stream is null as unneeded

-- name: remove
delete from onceward.blobs where id = any ($1::uuid[])

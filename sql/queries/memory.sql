-- name: parts
select position, entries, size from onceward.live_memory where store = $1 order by position desc limit $2

-- name: entries
-- An id names the same event for as long as that exists. The events are never in a blob.
select id, data from onceward.events where id = any ($1::bigint[])

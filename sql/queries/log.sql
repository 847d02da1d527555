-- name: append
select * from onceward.append_or_time_out($1, $2::onceward.write[], $3::onceward.entry[], $4, $5)

-- name: try_lock_appends
select array(select onceward.try_lock_appends($1::onceward.write[]))

-- name: rehearse_append
select onceward.rehearse_append()

-- name: read_stream
select * from onceward.events where stream = $1 and seq > $2 order by seq

-- name: read_some
select * from onceward.events where stream = $1 and seq = any ($2::integer[]) order by seq

-- name: read_streams
select * from onceward.events where stream = any ($1::text[]) order by stream, seq

-- name: read_all_streams
select * from onceward.events order by stream, seq

-- name: read_stream_without_data
-- A dead letter's data may be what crashes the instance.
select id, stream, seq, type, version, at, instance, epoch, dedup_key, subject, schedule_id, task_state, task_due,
       facts, '{}' as data
from onceward.events where stream = $1 order by seq

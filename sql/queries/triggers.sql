-- name: lock_tasks
-- Those whose stream begins with $1, found by the primary key.
select stream, state from onceward.tasks
where stream between $1 and $1 || '~'
order by stream
for update

-- name: note_message
insert into onceward.last_messages (workflow_id, topic, payload, retained) values ($1, $2, $3, $4)
on conflict (workflow_id, topic, retained) do update set payload = excluded.payload, seen_at = excluded.seen_at

-- name: recognise_retained
-- Gives a row if the message has been seen. It is then known as the retained one, whatever follows it on its topic.
insert into onceward.last_messages (workflow_id, topic, payload, retained)
select workflow_id, topic, payload, true from onceward.last_messages
where workflow_id = $1 and topic = $2 and payload = $3
limit 1
on conflict (workflow_id, topic, retained) do update set payload = excluded.payload, seen_at = excluded.seen_at
returning true

-- name: forget_messages
delete from onceward.last_messages
where workflow_id = $1 and (topic, retained) in (
    select topic, retained from onceward.last_messages where workflow_id = $1
    order by retained desc, seen_at desc
    offset $2
)

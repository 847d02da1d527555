-- name: next_id
select nextval('onceward.message_ids')

-- name: filled_mailboxes
-- Those among $1 that hold a message, in the order of their oldest.
select asked.mailbox from unnest($1::text[]) asked (mailbox),
lateral (select id from onceward.messages m where m.mailbox = asked.mailbox collate "C" order by place limit 1) oldest
order by oldest.id

-- name: oldest
select id, (select data from onceward.events where stream = 'message:' || oldest.id and seq = 1) as data
from (select id from onceward.messages where mailbox = $1 order by place limit 1) oldest

-- name: kept
select id from onceward.messages where id = $1

-- name: next_waiter
-- The oldest after position $3, unless message $2 is gone.
select stream, step, position from onceward.waiters
where mailbox = $1 and position > $3 and exists (select from onceward.messages where id = $2)
order by position
limit 1

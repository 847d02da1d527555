-- name: reserve_ids
select array(select nextval('onceward.execution_ids') from generate_series(1, $1))

-- name: unfinished_of_workflow
select stream from onceward.tasks where kind = 'execution' and subject = $1 order by stream

-- name: answers
select asker, (answer).* from onceward.answers($1, $2, $3)

-- name: first_event
-- An erased execution has lost the secret that its URLs are signed with.
select * from onceward.events where stream = $1 and seq = 1 and not facts ? 'erased'

-- name: whereabouts
-- All that is read of a dead letter, since its data may be what crashes the instance.
select facts, (
    select e.facts ->> 'node' from onceward.events e where e.stream = $1 and e.facts ? 'node' order by e.seq desc limit 1
) as last_node, (
    select e.data from onceward.events e where e.stream = $1 and e.seq = 2 and e.type = 'callback.requested'
) as callback
from onceward.events
where stream = $1 and seq = 1

-- name: any_can_go_on
-- Without help from outside, which a dead letter and a wait with no limit both need.
select exists (select from onceward.tasks where kind = 'execution' and (due_at is not null or state = 'blocked'))
    or exists (select from onceward.tasks where kind = 'message' and (state = 'running' or due_at <= onceward.now()))

-- name: is_unfinished
select exists (select from onceward.tasks where stream = $1)

-- name: stopped_among
select x.id from unnest($1::bigint[]) asked (id),
lateral (select id from onceward.executions where id = asked.id and stopped_at is not null limit 1) x

-- name: timed_out
select onceward.timed_out($1)

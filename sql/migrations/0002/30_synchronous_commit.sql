-- A direct connection sets synchronous_commit once, when it opens. A pooler's sessions are shared, so there it has
-- to be set in each transaction. These triggers do that without a round trip, and only where it is needed.
create or replace function onceward.commit_synchronously() returns trigger language plpgsql as $$
begin
    set local synchronous_commit = on;
    return null;
end $$;

-- Other writes go with an event, or matter only once a later event is committed, which flushes them too.
create or replace trigger commit_synchronously before insert or update or delete on onceward.events
for each statement when (current_setting('synchronous_commit') not in ('on', 'remote_apply'))
execute function onceward.commit_synchronously();

create or replace trigger commit_synchronously before update on onceward.tasks
for each statement when (current_setting('synchronous_commit') not in ('on', 'remote_apply'))
execute function onceward.commit_synchronously();

create or replace trigger commit_synchronously before insert or delete on onceward.console_sessions
for each statement when (current_setting('synchronous_commit') not in ('on', 'remote_apply'))
execute function onceward.commit_synchronously();

-- A broker sends a topic's retained message again at every subscription. These digests tell whether it is news.
create table onceward.last_messages (
    workflow_id text collate "C" not null references onceward.workflows on delete cascade,
    topic       bytea not null,
    retained    boolean not null,  -- it came with a subscription, and not when it was published
    payload     bytea not null,
    seen_at     timestamptz not null default now(),
    primary key (workflow_id, topic, retained)
);

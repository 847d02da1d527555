alter table onceward.workflows add column archived_at timestamptz, add column earlier_version_ids uuid[] not null default '{}';

update onceward.workflows w set earlier_version_ids = array(
    select (facts ->> 'version_id')::uuid from onceward.events
    where stream = 'workflow:' || w.id and type = 'workflow.published'
    order by seq desc
    offset (w.published_version_id is not null)::integer
    limit 100
);

-- What expressions read as `$vars`.
create table onceward.variables (
    id    text collate "C" primary key,
    key   text collate "C" not null unique,
    value text not null
);
-- The file from which `onceward apply` last took a workflow, a schedule or a variable. Pruning retires nothing else.
create table onceward.applied (
    kind   text not null,
    id     text collate "C" not null,
    origin text collate "C" not null,
    primary key (kind, id)
);
create table onceward.tags (
    id         text collate "C" primary key default left(replace(gen_random_uuid()::text, '-', ''), 16),
    name       text collate "C" not null unique,
    created_at timestamptz not null default onceward.now(),
    updated_at timestamptz not null default onceward.now()
);
create table onceward.workflow_tags (
    workflow_id text collate "C" not null references onceward.workflows on delete cascade,
    tag_id      text collate "C" not null references onceward.tags on delete cascade,
    primary key (workflow_id, tag_id)
);

create index workflow_tags_by_tag on onceward.workflow_tags (tag_id);
-- Missed runs that no error workflow has been told of yet.
create table onceward.unreported_misses (
    id          bigint primary key,  -- of the event
    schedule_id text collate "C" not null,
    facts       jsonb not null
);
-- Notes each `run.missed` in onceward.uncounted_misses, and in onceward.unreported_misses unless someone asked for it.
create or replace function onceward.leave_miss() returns trigger language plpgsql as $$
begin
    insert into onceward.uncounted_misses values (new.facts ->> 'reason', (new.facts ->> 'count')::integer);
    if new.facts ->> 'reason' not in ('paused', 'withdrawn') and new.schedule_id is not null then
        insert into onceward.unreported_misses values (new.id, new.schedule_id, new.facts);
    end if;
    return null;
end $$;

create or replace trigger leave_miss after insert on onceward.events
for each row when (new.type = 'run.missed') execute function onceward.leave_miss();

-- The tags that drafts were saved with.
with listed as materialized (
    select w.id, onceward.readable(v.document)::json -> 'tags' as tags
    from onceward.workflows w join onceward.workflow_versions v on v.id = w.draft_version_id
    where w.deleted_at is null
),
named as (
    select distinct id, btrim(coalesce(tag ->> 'name', case json_typeof(tag) when 'string' then tag #>> '{}' end)) as name
    from listed, json_array_elements(case json_typeof(tags) when 'array' then tags end) tag
),
created as (
    insert into onceward.tags (name) select distinct name from named where length(name) between 1 and 100 returning id, name
)
insert into onceward.workflow_tags select named.id, created.id from named join created on created.name = named.name;

alter table onceward.workflows add column archived_at timestamptz, add column earlier_version_ids uuid[] not null default '{}';

update onceward.workflows w set earlier_version_ids = array(
    select (facts ->> 'version_id')::uuid from onceward.events
    where stream = 'workflow:' || w.id and type = 'workflow.published'
    order by seq desc
    offset (w.published_version_id is not null)::integer
    limit 100
);

\ir ../../schema/tables/variables.sql
\ir ../../schema/tables/applied.sql
\ir ../../schema/tables/tags.sql
\ir ../../schema/tables/workflow_tags.sql
\ir ../../schema/tables/unreported_misses.sql
\ir ../../schema/functions/leave_miss.sql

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

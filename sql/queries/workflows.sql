-- name: create_if_absent
insert into onceward.workflows (id, name, draft_version_id) values ($1, $2, $3)
on conflict (id) do nothing
returning id

-- name: lock
select * from onceward.workflows where id = $1 for no key update

-- name: add_version
with version as (
    insert into onceward.workflow_versions (id, workflow_id, document) values ($3, $1, $4)
)
update onceward.workflows
set name = $2, draft_version_id = $3, updated_at = onceward.now(), deleted_at = null
where id = $1

-- name: set_published_version
update onceward.workflows
set published_version_id = $2, updated_at = onceward.now(),
    earlier_version_ids = (array_remove(published_version_id || earlier_version_ids, null))[:100]
where id = $1

-- name: set_earlier_versions
update onceward.workflows set earlier_version_ids = $2 where id = $1

-- name: set_archived
update onceward.workflows set archived_at = case when $2 then onceward.now() end, updated_at = onceward.now() where id = $1

-- name: delete
with untagged as (delete from onceward.workflow_tags where workflow_id = $1),
     forgotten as (delete from onceward.applied where kind = 'workflow' and id = $1)
update onceward.workflows set deleted_at = onceward.now(), archived_at = null where id = $1

-- name: list
-- Also serves one workflow, by $1.
select w.*, draft.document as draft, published.document as published, published.created_at as published_created_at,
       exists (select from onceward.gates where name = 'workflow:' || w.id and paused) as paused,
       array(select t from onceward.workflow_tags l join onceward.tags t on t.id = l.tag_id
             where l.workflow_id = w.id order by t.name) as tags
from onceward.workflows w
join onceward.workflow_versions draft on draft.id = w.draft_version_id
left join onceward.workflow_versions published on published.id = w.published_version_id
where w.deleted_at is null
  and w.id between coalesce($1, '') and coalesce($1, '~')
  and w.id > $2
  and ($3::text is null or strpos(lower(w.name), lower($3)) > 0)
  and ($4::boolean is null or (w.published_version_id is not null) = $4)
  and ($7::text[] is null or w.id = any ($7))
  and (cardinality($8::text[]) = 0 or $8 <@ array(
      select t.name::text from onceward.workflow_tags l join onceward.tags t on t.id = l.tag_id where l.workflow_id = w.id
  ))
order by w.id
limit $5 offset $6

-- name: version
select * from onceward.workflow_versions where id = $1

-- name: versions
select v.id, v.workflow_id, v.created_at, (
    select facts ->> 'actor' from onceward.events
    where stream = 'workflow:' || v.workflow_id and type || '' = 'workflow.saved' and facts ->> 'version_id' = v.id::text
) as actor
from onceward.workflow_versions v
where v.workflow_id = $1 and ($2::timestamptz is null or (v.created_at, v.id) < ($2, $3))
order by v.created_at desc, v.id desc
limit $4

-- name: current_version
select coalesce(published_version_id, draft_version_id)::text from onceward.workflows where id = $1

-- name: published
-- The version and the length of the workflow's stream come from one snapshot.
select published_version_id as version_id,
       (select max(seq) from onceward.events where stream = 'workflow:' || w.id) as seq,
       exists (select from onceward.gates where name = 'workflow:' || w.id and paused) as paused
from onceward.workflows w
where id = $1 and published_version_id is not null

-- name: take_turn_to_import
select pg_advisory_xact_lock(hashtextextended('onceward.imports', 0))

-- name: lock_streams
-- In the order in which onceward.append takes them.
select pg_advisory_xact_lock(key) from (select hashtextextended(stream, 0) as key from unnest($1::text[]) stream order by 1) keys

-- name: published_with_node_type
-- A superset: the type's name may stand anywhere in the document, which is searched as text because it may hold NUL.
select v.id as version_id, v.workflow_id
from onceward.workflows w join onceward.workflow_versions v on v.id = w.published_version_id
where strpos(v.document::text, $1) > 0

-- name: all
select * from onceward.applied

-- name: note
insert into onceward.applied select * from unnest($1::text[], $2::text[], $3::text[])
on conflict (kind, id) do update set origin = excluded.origin where applied.origin <> excluded.origin

-- name: forget
delete from onceward.applied where (kind, id) in (select * from unnest($1::text[], $2::text[]))

-- name: schedule_that_needs
-- The target is searched as text, because it may hold NUL.
select name from onceward.schedules
where owner is null and finished_at is null and (subject = $1 or strpos(target::text, '"errorWorkflow":"' || $1 || '"') > 0)
limit 1

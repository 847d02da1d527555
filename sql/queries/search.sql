-- name: executions
select x.*, about.*, onceward.erased_at(x.id)
from onceward.find_executions($1::onceward.execution_filter, $2, $3, $4) x,
lateral onceward.about_execution(x.id, x.mode, x.status) about
order by x.created_at desc, x.id desc

-- name: execution
select x.*, about.*, onceward.erased_at(x.id)
from onceward.executions x
join onceward.workflows w on w.id = x.workflow_id and w.deleted_at is null,
lateral onceward.about_execution(x.id, x.mode, x.status) about
where x.id = $1

-- name: retry_success_id
select retry_success_id from onceward.about_execution($1, $2, $3)

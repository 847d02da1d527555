-- One row for each call to a model that ended. A retry that is handed an earlier answer adds none.
-- The views are public (docs/reference/sql.md), so columns are only ever added, at the end.
create or replace view onceward.v_model_calls as
select
    x.id as execution_id, x.workflow_id, e.seq, e.facts ->> 'node' as node,
    told.operation, told.model, told.failure, e.at as recorded_at, (e.facts ->> 'seconds')::float8 as seconds,
    told.input_tokens, told.output_tokens, told.cache_read_tokens, told.cache_write_tokens, told.reasoning_tokens
from onceward.events e
join onceward.executions x on x.id = onceward.execution_of(e.stream) and e.stream = 'execution:' || x.id
cross join jsonb_to_record(e.facts -> 'usage') told (
    operation text, model text, failure text,
    input_tokens bigint, output_tokens bigint, cache_read_tokens bigint, cache_write_tokens bigint, reasoning_tokens bigint
)
where e.type = 'call.finished' and e.facts ? 'usage';

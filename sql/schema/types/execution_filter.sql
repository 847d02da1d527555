-- Which executions onceward.find_executions looks for. app/services/queries/executions.py describes the fields.
-- A period includes its start and not its end.
create type onceward.execution_filter as (
    statuses      text[],
    only_timeouts boolean,  -- of those that were canceled
    modes         text[],
    workflow_id   text collate "C",
    schedule_id   text collate "C",
    created_since timestamptz,
    created_until timestamptz,
    started_since timestamptz,
    started_until timestamptz,
    stopped_since timestamptz,  -- only with statuses that onceward.stopped_between knows
    stopped_until timestamptz,
    label_keys    text[] collate "C",  -- null for any key
    label_values  text[] collate "C",
    sent_key      text,
    dedup_prefix  text collate "C",
    only_open     boolean
);

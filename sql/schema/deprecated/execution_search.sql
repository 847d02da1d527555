-- The argument with which release 0.1.0 calls onceward.find_executions.
create type onceward.execution_search as (
    statuses     text[],
    modes        text[],
    workflow_id  text collate "C",
    schedule_id  text collate "C",
    since        timestamptz,
    until        timestamptz,
    label_keys   text[] collate "C",  -- null for any key
    label_values text[] collate "C",
    sent_key     text,
    dedup_prefix text collate "C"
);

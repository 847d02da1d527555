-- The kinds of execution whose data a workflow asks not to keep, each with the setting that says so. An unknown value
-- keeps the data, and is refused when a workflow is published.
create or replace function onceward.unsaved_kinds(document json) returns table (kind text, setting text)
language sql immutable as $$
    select distinct on (rule.kind) rule.kind, rule.setting
    from jsonb_extract_path(
        case when document::text ~ '"(saveData|saveManual|redactionPolicy)' then onceward.readable(document) end, 'settings'
    ) settings,
    (values
        ('success', 'saveDataSuccessExecution', '{none,false}'::text[]),
        ('failure', 'saveDataErrorExecution', '{none,false}'),
        ('manual', 'saveManualExecutions', '{none,false}'),
        ('success', 'redactionPolicy', '{all,non-manual}'),
        ('failure', 'redactionPolicy', '{all,non-manual}'),
        ('manual', 'redactionPolicy', '{all,manual-only}')
    ) rule (kind, setting, choices)
    where lower(trim(settings ->> rule.setting) collate "C") = any (rule.choices)
    order by rule.kind, rule.setting
$$;

-- Keeps onceward.events append-only, also for its owner and during replication.
create or replace function onceward.refuse_change() returns trigger language plpgsql as $$
begin
    -- Only onceward.forget and onceward.erase set these. check_removal and empty_event see to what they may do.
    if tg_op = 'DELETE' and current_setting('onceward.forgetting', true) = 'on'
        or tg_op = 'UPDATE' and current_setting('onceward.erasing', true) = 'on'
    then
        return null;
    end if;
    raise exception 'onceward.events is append-only: % is refused', tg_op using errcode = 'insufficient_privilege';
end $$;

create or replace trigger append_only before update or delete or truncate on onceward.events
for each statement execute function onceward.refuse_change();
alter table onceward.events enable always trigger append_only;
-- The answer to a repeated call whose execution has been erased. It keeps the status, by which the caller decides
-- whether to try again.
create or replace function onceward.erased_answer(status integer) returns json language sql immutable
return json_build_object('response', json_build_object(
    'status', case when status between 300 and 399 then 200 else status end,  -- a redirect's target is gone
    'headers', json_build_object('content-type', 'application/json; charset=utf-8'),
    'body', '{"message":"This call has been handled already, and its answer has been erased."}'
));
-- Whatever an update asks for, it can only empty an event, and only in a stream that says it has been erased.
create or replace function onceward.empty_event() returns trigger language plpgsql set enable_seqscan = off as $$
declare
    last onceward.events;
begin
    select * into last from onceward.events where stream = old.stream order by seq desc limit 1;
    if last.type not in ('execution.erased', 'message.erased') then
        raise exception '% has not been erased', old.stream using errcode = 'insufficient_privilege';
    end if;
    new := old;
    new.facts := old.facts - 'blobs' || '{"erased": true}';
    new.data := case old.type
        when 'execution.labeled' then '{"labels":{}}'
        when 'response.streamed' then '{"text":""}'
        when 'response.sent' then onceward.erased_answer(coalesce(
            (onceward.readable(old.data) #>> '{response,status}')::integer,
            -- It was in a blob.
            (select case facts ->> 'status' when 'success' then 200 else 500 end
             from onceward.events where stream = old.stream and seq = last.seq - 1)
        ))
        else '{}'
    end;
    return new;
end $$;

create or replace trigger empty_event before update on onceward.events for each row execute function onceward.empty_event();
alter table onceward.events enable always trigger empty_event;
-- Empties the data of finished executions' events, and of the messages that they took. The events stay, with their facts
-- and dedup keys. It skips a stream that has not ended, or has been erased or removed.
create or replace function onceward.erase(p_instance text, p_streams text[], p_facts jsonb[]) returns void
language plpgsql set enable_hashjoin = off set enable_mergejoin = off set enable_seqscan = off set jit = off
as $$
declare
    erased text[];
begin
    -- A finished stream has no task to lock.
    perform from onceward.events where stream = any (p_streams) and seq = 1 order by stream for update;

    -- Not by onceward.append, which would give the event no epoch: retention would take it for a definition's.
    with noted as (
        insert into onceward.events (at, instance, stream, seq, epoch, subject, schedule_id, type, version, progress, facts, data)
        select onceward.now(), p_instance, last.stream, last.seq + 1, last.epoch, last.subject, last.schedule_id,
               'execution.erased', 1, false, asked.facts, '{}'
        from unnest(p_streams, p_facts) asked (stream, facts),
        lateral (select * from onceward.events e where e.stream = asked.stream order by seq desc limit 1) last
        where last.type = 'execution.finished'
        returning stream
    )
    select array_agg(stream) into erased from noted;

    with noted as (
        insert into onceward.events (at, instance, stream, seq, epoch, subject, type, version, progress, facts, data)
        select onceward.now(), p_instance, last.stream, last.seq + 1, last.epoch, last.subject, 'message.erased', 1, false, '{}', '{}'
        from onceward.events step,
        lateral (select stream from onceward.events where stream = 'message:' || (step.facts ->> 'message') and seq = 1 for update) first,
        lateral (select * from onceward.events e where e.stream = first.stream order by seq desc limit 1) last
        where step.stream = any (erased) and step.facts ? 'message'
        returning stream
    )
    select erased || array_agg(stream) into erased from noted;

    perform set_config('onceward.erasing', 'on', true);
    update onceward.events set data = '{}' where stream = any (erased) and data::text <> '{}';
    perform set_config('onceward.erasing', '', true);

    delete from onceward.labels where execution_id = any (array(select onceward.execution_of(unnest(erased))));
    update onceward.memory set entries = 0, size = 0 where stream = any (erased);
    update onceward.blobs set stream = null, content = null, check_at = onceward.now() where stream = any (erased);
end $$;
-- When an execution was erased, or null.
create or replace function onceward.erased_at(p_id bigint) returns timestamptz language sql stable
return (
    select case type when 'execution.erased' then at end from onceward.events
    where stream = 'execution:' || p_id order by seq desc limit 1
);
-- The kinds of execution whose data a version does not keep. The database works this out, so that it holds whichever
-- release saves the version or ends the execution.
create table onceward.unsaved (
    workflow_id text collate "C" not null,
    version_id  uuid references onceward.workflow_versions on delete cascade,
    kind        text,
    setting     text not null,
    has_backlog boolean not null default false,  -- some may have ended before this table was there
    primary key (version_id, kind)
);

create index unsaved_of_workflow on onceward.unsaved (workflow_id);
create index unsaved_with_backlog on onceward.unsaved (version_id) where has_backlog;
-- Which of a workflow's settings for saving data applies to an execution (see tables/unsaved.sql).
create or replace function onceward.execution_kind(mode text, status text) returns text language sql immutable
return case when mode = 'manual' then 'manual' when status = 'success' then 'success' else 'failure' end;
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
-- Fills onceward.unsaved for each new version of a workflow.
create or replace function onceward.note_unsaved() returns trigger language plpgsql as $$
begin
    insert into onceward.unsaved select new.workflow_id, new.id, kind, setting from onceward.unsaved_kinds(new.document);
    return null;
end $$;

create or replace trigger note_unsaved after insert on onceward.workflow_versions
for each row execute function onceward.note_unsaved();
-- Executions that wait to be erased. A row commits with the execution's end, so no crash can lose it.
create table onceward.erasures (
    stream   text collate "C" primary key,
    ended_at timestamptz not null,
    setting  text not null
);

create index erasures_by_age on onceward.erasures (ended_at);
-- Queues executions for erasure in the commit that ends them, if their versions do not keep that kind's data.
create or replace function onceward.queue_erasure() returns trigger
language plpgsql set enable_seqscan = off set enable_hashjoin = off set enable_mergejoin = off set jit = off
as $$
begin
    if exists (select from onceward.unsaved) then
        insert into onceward.erasures
        select ended.stream, ended.at, u.setting
        from (
            select * from appended a
            where a.type = 'execution.finished'
              and (select true from onceward.unsaved where workflow_id = a.subject limit 1)
            offset 0
        ) ended
        cross join lateral (select facts from onceward.events where stream = ended.stream order by seq limit 1) created
        join onceward.unsaved u on u.version_id = (created.facts ->> 'version_id')::uuid
        where u.kind = onceward.execution_kind(created.facts ->> 'mode', ended.facts ->> 'status')
        on conflict do nothing;
    end if;
    return null;
end $$;

create or replace trigger queue_erasure after insert on onceward.events
referencing new table as appended for each statement execute function onceward.queue_erasure();

insert into onceward.unsaved
select v.workflow_id, v.id, kind, setting, true from onceward.workflow_versions v, onceward.unsaved_kinds(v.document);

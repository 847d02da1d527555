\ir ../../schema/functions/refuse_change.sql
\ir ../../schema/functions/erased_answer.sql
\ir ../../schema/functions/empty_event.sql
\ir ../../schema/functions/erase.sql
\ir ../../schema/functions/erased_at.sql
\ir ../../schema/tables/unsaved.sql
\ir ../../schema/functions/execution_kind.sql
\ir ../../schema/functions/unsaved_kinds.sql
\ir ../../schema/functions/note_unsaved.sql
\ir ../../schema/tables/erasures.sql
\ir ../../schema/functions/queue_erasure.sql

insert into onceward.unsaved
select v.workflow_id, v.id, kind, setting, true from onceward.workflow_versions v, onceward.unsaved_kinds(v.document);

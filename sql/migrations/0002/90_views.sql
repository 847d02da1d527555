\ir ../../schema/functions/without_resume_signatures.sql
\ir ../../schema/functions/without_credential_headers.sql
\ir ../../schema/functions/readable_data.sql
\ir ../../schema/functions/project_labels.sql
\ir ../../schema/views/v_executions.sql
\ir ../../schema/views/v_model_calls.sql

update onceward.labels set value = onceward.without_resume_signatures(value)
where length(value) > 64 and value <> onceward.without_resume_signatures(value);

-- An event's data as the views show it, with the secrets hidden that the API hides. Null if the data is in a blob.
create or replace function onceward.readable_data(type text, facts jsonb, data json) returns jsonb
language sql immutable parallel safe
return case when not facts ? 'blobs' then
    onceward.readable(onceward.without_credential_headers(onceward.without_resume_signatures(data::text))::json)
    #- case type when 'execution.created' then '{secret}' else '{}' end::text[]
end;

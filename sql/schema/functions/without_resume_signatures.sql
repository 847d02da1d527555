-- Hides the signatures of resume URLs. engine/history/derived.py has the same pattern, and explains it.
create or replace function onceward.without_resume_signatures(value text) returns text language sql immutable strict parallel safe
return regexp_replace(
    value collate "C",
    '(signature(?:%(?:25)*[0-9a-f]{2}|\\+(?:u00[0-9a-f]{2}|["/nrt])|&#?[0-9a-z]{2,4};|value|[^0-9a-z\\])+)'
    '(?![0-9]{64})[0-9a-f]{64}',
    '\1hidden', 'gi'
);

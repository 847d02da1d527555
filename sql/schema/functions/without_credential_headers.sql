-- Hides, in JSON text, the values of headers that prove who is calling, wherever a workflow has passed them on.
create or replace function onceward.without_credential_headers(value text) returns text language plpgsql immutable strict parallel safe
as $$
declare
    names constant text := '(?:(?:set-)?cookie|(?:[a-z0-9-]+-)?(?:authorization|api-?key|jwt-assertion)'
                           '|x-(?:[a-z0-9-]+-)?(?:token|secret|password|auth|auth-key))';
    escapes integer;
    quote text;
    string text;
begin
    -- JSON may stand in a string, as an answer's body does. Each level puts more backslashes before its quotes.
    foreach escapes in array '{0,1,3,7}'::integer[] loop
        exit when strpos(value, repeat('\', escapes) || '"') = 0;
        quote := repeat('\\', escapes) || '"';
        string := format('%1$s(?:[^"\\]|\\+[^"\\]|(?:%2$s%2$s)*%2$s%1$s)*(?:%2$s%2$s)*%1$s', quote, repeat('\\', escapes + 1));
        value := regexp_replace(
            value collate "C",
            format('("%1$s%2$s: ?)(?:%3$s|\[%3$s(?:, ?%3$s)*\])', names, quote, string),
            format('\1%1$shidden%1$s', quote),
            'gi'
        );
    end loop;
    return value;
end $$;

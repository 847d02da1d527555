-- JSON that every operator of Postgres can read: NUL and lone surrogates become U+FFFD. Escaped backslashes and proper
-- pairs are put out of the way first, so that no pattern has to look behind.
create or replace function onceward.readable(value json) returns jsonb language sql immutable strict parallel safe
return replace(
    regexp_replace(
        regexp_replace(replace(value::text, '\\', '\u005c'), '\\u(d[89ab]..)\\u(d[c-f]..)', '\\U\1\\U\2', 'gi'),
        '\\u(?:0000|[dD][89a-fA-F]..)', '\\ufffd', 'g'
    ),
    '\U', '\u'
)::jsonb;

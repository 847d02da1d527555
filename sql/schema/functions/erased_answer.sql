-- The answer to a repeated call whose execution has been erased. It keeps the status, by which the caller decides
-- whether to try again.
create or replace function onceward.erased_answer(status integer) returns json language sql immutable
return json_build_object('response', json_build_object(
    'status', case when status between 300 and 399 then 200 else status end,  -- a redirect's target is gone
    'headers', json_build_object('content-type', 'application/json; charset=utf-8'),
    'body', '{"message":"This call has been handled already, and its answer has been erased."}'
));

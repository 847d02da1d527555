-- Which retention age applies to an event that ends a task or, with no epoch, belongs to a stream that never had one.
create or replace function onceward.age_class(epoch integer, facts jsonb) returns text language sql immutable
return case
    when epoch is null then 'history'
    when facts ->> 'status' <> 'success' then 'failed'
    else 'succeeded'
end;

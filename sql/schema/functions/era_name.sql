-- The name of the current era (see tables/era.sql). A dump restored into another server or database has another.
create or replace function onceward.era_name() returns text language sql stable
return (select left(md5(concat_ws('/', system_identifier, 'onceward.events'::regclass::oid)), 12) from pg_control_system());

-- An event that is about to be written: an argument of onceward.append. `Entry` in scheduler/writes.py describes it.
create type onceward.entry as (
    write    integer,  -- counted from 1, like `place`
    place    integer,
    type     text,
    version  smallint,
    progress boolean,
    facts    text,
    data     text
);

-- Which events onceward.find_events looks for. `Filter` and `Position` in scheduler/log/tail.py describe the fields.
create type onceward.search as (
    stream      text collate "C",
    subject     text collate "C",
    schedule_id text collate "C",
    types       text[] collate "C",  -- patterns for LIKE
    since       timestamptz,
    until       timestamptz,
    seen        text,
    reading     text
);

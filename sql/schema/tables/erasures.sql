-- Executions that wait to be erased. A row commits with the execution's end, so no crash can lose it.
create table onceward.erasures (
    stream   text collate "C" primary key,
    ended_at timestamptz not null,
    setting  text not null
);

create index erasures_by_age on onceward.erasures (ended_at);

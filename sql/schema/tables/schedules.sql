-- A rule about time and what it starts. scheduler/schedules/model.py describes the columns.
create table onceward.schedules (
    id             text collate "C" primary key,
    name           text collate "C" not null unique,
    subject        text collate "C",
    owner          text collate "C",
    created_at     timestamptz not null,

    recurrence     json not null,
    target         json not null,
    misfire        text not null,
    grace_seconds  integer not null,
    catch_up_limit integer not null,
    overlap        text not null,
    jitter_seconds integer not null,
    start_at       timestamptz,
    end_at         timestamptz,

    revision       integer not null,
    origin         timestamptz,
    next_at        timestamptz,
    plan_at        timestamptz,
    paused         boolean not null,
    problem        text,
    quarantined_at timestamptz,
    finished_at    timestamptz
);

create index schedules_to_plan on onceward.schedules (plan_at) where plan_at is not null;
create index schedules_of_subject on onceward.schedules (subject, name) where subject is not null;
create index schedules_owned on onceward.schedules (subject) where owner is not null;
create index schedules_halted on onceward.schedules (name) where paused or problem is not null;
create index schedules_quarantined on onceward.schedules (quarantined_at) where quarantined_at is not null;
create index schedules_finished on onceward.schedules (finished_at) where finished_at is not null;

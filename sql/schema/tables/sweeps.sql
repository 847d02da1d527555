-- How far retention has got in events_by_age. Whoever locks a row takes the next batch.
create table onceward.sweeps (
    age_class text collate "C" primary key,
    after_at  timestamptz not null default '-infinity',
    after_id  bigint not null default 0,
    began_at  timestamptz not null default onceward.now()
);

insert into onceward.sweeps (age_class) values ('succeeded'), ('failed'), ('history');

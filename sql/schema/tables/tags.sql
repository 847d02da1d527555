create table onceward.tags (
    id         text collate "C" primary key default left(replace(gen_random_uuid()::text, '-', ''), 16),
    name       text collate "C" not null unique,
    created_at timestamptz not null default onceward.now(),
    updated_at timestamptz not null default onceward.now()
);

-- Wake-ups for instances behind a pooler, which cannot LISTEN. Any may be lost.
create unlogged table onceward.hints (
    id      bigint generated always as identity primary key,
    message text not null
);

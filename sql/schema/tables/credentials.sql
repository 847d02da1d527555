-- The secrets that nodes use, encrypted.
create table onceward.credentials (
    id         text collate "C" primary key,
    name       text not null,
    type       text not null,
    key_id     text not null,   -- a digest that tells which key sealed the data
    sealed     bytea not null,  -- the nonce, then the data under AES-256-GCM, bound to id and type
    created_at timestamptz not null default onceward.now(),
    updated_at timestamptz not null default onceward.now(),
    problem    text,            -- why it gives no OAuth2 token, until it does again or is changed
    renewer    uuid,            -- who is renewing its token
    renewer_seen_at timestamptz
);

create index credentials_by_name on onceward.credentials (name);

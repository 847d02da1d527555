alter table onceward.credentials add column problem text, add column renewer uuid, add column renewer_seen_at timestamptz;

-- OAuth2 sign-ins that have been begun. A row is of no use without the `state` whose digest it holds.
create table onceward.sign_ins (
    digest        bytea primary key,
    credential_id text collate "C" not null references onceward.credentials on delete cascade,
    redirect_uri  text not null,
    verifier      text,              -- of PKCE
    actor         text not null,
    needs_login   boolean not null,  -- only `actor`, logged in to the console, may finish it
    expires_at    timestamptz not null,
    taken         boolean not null default false,
    outcome       text               -- once it has ended: empty, or why it failed
);

alter table onceward.credentials add column problem text, add column renewer uuid, add column renewer_seen_at timestamptz;

\ir ../../schema/tables/sign_ins.sql

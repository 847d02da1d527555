-- What one claim may take of one holder's tasks: an argument of onceward.lock_shares. `Share` in
-- scheduler/worker/shares.py describes the fields.
create type onceward.share as (
    queue      text collate "C",
    holder     text collate "C",
    priority   smallint,
    tasks      integer,
    bytes      bigint,
    may_exceed boolean
);

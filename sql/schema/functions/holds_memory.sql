-- Whether retention must keep an execution for what it did to a store: its documents have been searched since
-- `p_since`, or entries that it removed would come back.
create or replace function onceward.holds_memory(p_stream text, p_since timestamptz) returns boolean
language plpgsql stable set enable_seqscan = off set jit = off
as $$
begin
    return exists (
        select from onceward.live_memory own
        where own.stream = p_stream collate "C"
          and exists (select from onceward.memory search where search.store = own.store and search.searched_at > p_since)
    ) or exists (
        select from onceward.memory own
        where own.stream = p_stream collate "C" and own.voids_from is not null
          and exists (
              select from onceward.memory old
              where old.store = own.store and old.entries > 0 and old.stream <> own.stream
                and old.position >= own.voids_from and old.position < own.position
          )
          and not exists (
              select from onceward.memory later
              where later.store = own.store and later.position > own.position and later.stream <> own.stream
                and later.voids_from <= own.voids_from
          )
    );
end $$;

-- Later files alter both. Locking them now, in the order in which an append does, avoids a deadlock with appends.
lock onceward.tasks, onceward.events in access exclusive mode;

-- Missed runs that no instance has added to its metric yet. Whoever records a miss, a command too, leaves it here.
create table onceward.uncounted_misses (
    reason text not null,
    runs   integer not null
);

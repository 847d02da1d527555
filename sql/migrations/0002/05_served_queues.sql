alter table onceward.instances add column queues text[] not null default '{}';

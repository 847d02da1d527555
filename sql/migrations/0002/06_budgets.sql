alter table onceward.instances add column budgets json not null default '[]';

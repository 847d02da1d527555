alter table onceward.api_keys add column role text, add column workflows text[];

-- Every schedule with an HTTP target starts this one workflow, whose input describes the call.
-- No user's id can hold a tilde, so it is neither listed nor editable.
insert into onceward.workflows (id, name, draft_version_id, published_version_id)
values ('~http', 'Scheduled HTTP call', '00000000-0000-4000-8000-000000000001', '00000000-0000-4000-8000-000000000001');

insert into onceward.workflow_versions (id, workflow_id, document)
values ('00000000-0000-4000-8000-000000000001', '~http', '{
    "name": "Scheduled HTTP call",
    "nodes": [
        {"name": "Schedule", "type": "n8n-nodes-base.manualTrigger", "position": [0, 0]},
        {"name": "Call", "type": "onceward.scheduledCall", "position": [220, 0]}
    ],
    "connections": {"Schedule": {"main": [[{"node": "Call", "type": "main", "index": 0}]]}},
    "settings": {"executionOrder": "v1"}
}');

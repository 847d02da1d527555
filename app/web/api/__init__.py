"""The management API and the health checks.

An endpoint is one handler, and the OpenAPI document is made from it:

- The first line of its docstring is its summary, and the rest is its description.
- `data: JSONBody[Model]` is its body and `params: Query[Model]` its query string. Each model is an `Input`.
- It asks for services by name, as in `editor: NamedDependency[Editor]`.
- It returns a TypedDict, or an `Answer` of one to set a status or headers. Each field has a `doc`.
- `also_answers` in its decorator lists the statuses that do not follow from its method, path and body.

A new controller goes in the list in `routes.py`, and a new route in the table in `app/web/permissions.py`.
"""

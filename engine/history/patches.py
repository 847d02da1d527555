"""The difference between two JSON values, so that a value which grows turn by turn is not logged whole each time."""

from engine.model.values import Json, dump_json


def patch_between(old: Json, new: Json) -> Json:
    """None if they are the same. They are compared as text, since Python takes `True` for `1`."""
    if dump_json(old) == dump_json(new):
        return None
    if isinstance(old, dict) and isinstance(new, dict):
        kept = [key for key in old if key in new]
        if kept == list(new)[: len(kept)]:  # the keys are still in their order
            patches = {key: patch_between(old[key], new[key]) if key in old else {"set": new[key]} for key in new}
            changed = {key: patch for key, patch in patches.items() if patch}
            return {"change": changed, "remove": [key for key in old if key not in new]}
    if isinstance(old, list) and isinstance(new, list) and dump_json(new[: len(old)]) == dump_json(old):
        return {"append": new[len(old) :]}
    return {"set": new}


def patched(old: Json, patch: Json) -> Json:
    if "set" in patch:
        return patch["set"]
    if "append" in patch:
        return old + patch["append"]
    new = old | {key: patched(old.get(key), each) for key, each in patch["change"].items()}
    for key in patch["remove"]:
        del new[key]
    return new

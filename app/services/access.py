"""What a key may do, by its role and by the workflows that it is limited to. Pure."""

from collections.abc import Sequence
from contextvars import ContextVar
from enum import Enum, auto
from typing import Literal, NamedTuple

from app.platform.errors import Forbidden

Role = Literal["viewer", "operator", "developer", "admin", "worker", "sender"]


class Permission(Enum):
    READ = auto()
    READ_DATA = auto()  # run data, and whatever else could be used to act
    OPERATE = auto()
    SEND = auto()
    WORK = auto()
    PUBLISH = auto()
    ADMINISTER = auto()


_OPERATOR = {Permission.READ, Permission.READ_DATA, Permission.OPERATE, Permission.SEND}
GRANTS: dict[Role, set[Permission]] = {
    "viewer": {Permission.READ},
    "operator": _OPERATOR,
    "developer": _OPERATOR | {Permission.WORK, Permission.PUBLISH},
    "admin": set(Permission),
    "worker": {Permission.WORK},
    "sender": {Permission.SEND},
}


class Key(NamedTuple):
    name: str
    role: Role
    workflows: Sequence[str] | None = None  # None for all

    @property
    def actor(self) -> str:
        return f"key:{self.name}"

    def may(self, permission: Permission) -> bool:
        return permission in GRANTS[self.role]

    def require(self, permission: Permission, what: str = "this") -> None:
        if not self.may(permission):
            least = next(role for role, granted in GRANTS.items() if permission in granted)
            standing = "is read-only" if self.role == "viewer" else f"has the role {self.role}"
            raise Forbidden(f'the key "{self.name}" {standing}, and {what} needs the role {least}')

    def require_workflow(self, workflow_id: str | None) -> None:
        """None stands for anything that is not of one workflow."""
        if self.workflows is not None and workflow_id not in self.workflows:
            raise Forbidden(f'the key "{self.name}" is limited to the workflows {", ".join(self.workflows)}')

    def narrow(self, workflow_id: str | None) -> Sequence[str | None]:
        """The filters by workflow that together give what the key may see of a list with this filter."""
        if workflow_id is None and self.workflows is not None:
            return self.workflows
        self.require_workflow(workflow_id)
        return [workflow_id]


DEFAULT = Key("default", "admin")  # ONCEWARD_API_KEY

# The API and the console set it for each request. A command has the database, and so may do everything.
key_in_use: ContextVar[Key] = ContextVar("key_in_use", default=DEFAULT)

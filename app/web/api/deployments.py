"""/api/v1/apply."""

from litestar import Controller, post
from litestar.di import NamedDependency
from litestar.params import JSONBody

from app.platform.settings import Settings
from app.services.credentials.store import CredentialStore
from app.services.deploying.applying import apply
from app.services.deploying.checking import checked
from app.services.deploying.shapes import Applied, Deployment
from app.services.workflows.editing import Editor
from scheduler.database import Database


class Deployments(Controller):
    @post("/apply", status_code=200, also_answers=[409])
    async def apply(
        self,
        database: NamedDependency[Database],
        editor: NamedDependency[Editor],
        credential_store: NamedDependency[CredentialStore],
        settings: NamedDependency[Settings],
        data: JSONBody[Deployment],
    ) -> Applied:
        """Make workflows, schedules and variables match their definitions, all or none."""
        wanted = await checked(data, database, credential_store, settings)
        return {"changes": await apply(editor, wanted, data, settings.error_workflow)}

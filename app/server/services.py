"""Builds the services that need only the database. Most commands use only these, and `Instance` adds the rest."""

from functools import cached_property

from app.platform.settings import Settings
from app.services.credentials.editing import CredentialEditor
from app.services.credentials.keyring import Keyring
from app.services.credentials.store import CredentialStore
from app.services.executions.ids import ExecutionIds
from app.services.keys.store import Keys
from app.services.retention import blobs_for
from app.services.schedules.editing import ScheduleEditor
from app.services.workflows.catalog import Catalog
from app.services.workflows.editing import Editor
from scheduler.clock import DatabaseClock
from scheduler.database import Database
from scheduler.log import Log
from scheduler.wakeups import Wakeups


class Services:
    """The log and its users are built on first use, so a command that reads no run data needs no blob store."""

    def __init__(self, name: str, settings: Settings, database: Database, clock: DatabaseClock) -> None:
        self.name = name  # recorded with each event that this process writes
        self.settings = settings
        self.database = database
        self.clock = clock
        self.wakeups = Wakeups(database, name)
        self.catalog = Catalog(database)
        self.execution_ids = ExecutionIds(database)
        self.keyring = Keyring(settings)
        self.credential_store = CredentialStore(database, self.keyring, settings.workflow_environment)

    @cached_property
    def log(self) -> Log:
        return Log(self.database, self.wakeups, self.name, blobs_for(self.settings, self.database))

    @cached_property
    def editor(self) -> Editor:
        return Editor(self.log, self.clock, self.settings.timezone)

    @cached_property
    def schedules(self) -> ScheduleEditor:
        return ScheduleEditor(self.database, self.editor, self.catalog, self.settings)

    @cached_property
    def credentials(self) -> CredentialEditor:
        return CredentialEditor(self.log, self.keyring)

    @cached_property
    def keys(self) -> Keys:
        return Keys(self.log, self.settings)

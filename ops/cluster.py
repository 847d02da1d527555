"""The cluster of compose.yml as local processes: Postgres, nginx, and webhook and worker instances."""

import asyncio
import os
import shutil
import signal
import socket
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from string import Template
from typing import Annotated

import psutil
import typer

from app.platform.data_dir import with_database
from app.platform.embedded import EmbeddedPostgresError
from app.platform.errors import Refusal
from app.platform.settings import Settings, read_settings
from app.server.serving import listen
from ops.processes import Instance, Process

_CONFIGURATION = Path(__file__).parent / "nginx"
_DRAIN_SECONDS = 1  # for nginx's old workers, which still know the instance, to stop taking calls
_LOOK_SECONDS = 0.2
_RETRY_SECONDS = 2


class Proxy(Process):
    def __init__(self, folder: Path, listener: socket.socket, settings: Settings) -> None:
        super().__init__("nginx", stop_signal=signal.SIGQUIT)
        self._folder, self._listener, self._settings = folder, listener, settings
        self._port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}"

    async def open(self, nginx: str, addresses: Sequence[str]) -> None:
        self._folder.chmod(0o711)  # under root, nginx's workers run as another user
        shutil.copy(_CONFIGURATION / "proxy.conf", self._folder)
        self._configure(addresses)
        self._listener.close()  # it has kept the port for nginx
        await self.spawn([nginx, "-p", f"{self._folder}/", "-c", "nginx.conf"], os.environ)
        await self.until((self._folder / "nginx.pid").exists)

    async def route_to(self, addresses: Sequence[str]) -> None:
        """nginx takes up a configuration by starting new workers."""
        master = psutil.Process(self.pid)
        earlier = set(master.children())
        self._configure(addresses)
        self.send(signal.SIGHUP)
        await self.until(lambda: self.has_ended or set(master.children()) - earlier)

    def _configure(self, addresses: Sequence[str]) -> None:
        text = Template((_CONFIGURATION / "local.conf").read_text()).substitute(
            port=self._port,
            servers=" ".join(f"server {address} max_fails=0;" for address in addresses),
            max_body_bytes=self._settings.max_body_bytes,
            read_seconds=round(self._settings.webhook_timeout_seconds) + 10,
        )
        (self._folder / "nginx.conf").write_text(text)


class Cluster:
    def __init__(self, proxy: Proxy, settings: Settings) -> None:
        self._proxy = proxy
        self._grace_seconds = max(settings.drain_seconds, _DRAIN_SECONDS) + settings.shutdown_seconds + 10
        self._environment = {
            "ONCEWARD_PUBLIC_URL": proxy.url,
            "ONCEWARD_TRUSTED_PROXIES": "127.0.0.1",
            "ONCEWARD_DRAIN_SECONDS": str(_DRAIN_SECONDS),
            **os.environ,
        }
        self._alive: set[Instance] = set()  # also those that are starting or stopping
        self._serving: dict[str, Instance] = {}
        self._outdated: set[Instance] = set()

    async def start(self, nginx: str, names: Sequence[str], loading: Sequence[str]) -> None:
        """The first goes alone, so that a mistake in the settings or the workflows is reported once."""
        first, *others = names
        await self._start(first, loading)
        for outcome in await asyncio.gather(*map(self._start, others), return_exceptions=True):
            if outcome:
                raise outcome
        await self._proxy.open(nginx, self._addresses())

    def restart(self) -> None:
        self._outdated = set(self._serving.values())

    async def supervise(self) -> None:
        while not self._proxy.has_ended:
            for instance in list(self._serving.values()):
                if instance.has_ended or instance in self._outdated:
                    await self._replace(instance)
            await asyncio.sleep(_LOOK_SECONDS)
        raise Refusal("nginx has ended")

    async def stop(self) -> None:
        """Workers go first, since what they finish may call the cluster or answer its callers."""
        for role in ("worker", "webhook"):
            await asyncio.gather(*(self._stop(each) for each in self._alive if each.role == role))
        await self._proxy.stop(self._grace_seconds)

    async def _replace(self, old: Instance) -> None:
        """The old one stops only once its successor serves."""
        try:
            await self._start(old.name)
        except Refusal as refusal:
            print(f"{refusal}; trying again in {_RETRY_SECONDS} s", file=sys.stderr)
            await asyncio.sleep(_RETRY_SECONDS)
            return
        if old.role == "webhook" and not self._proxy.has_ended:
            await self._proxy.route_to(self._addresses())
        await self._stop(old)
        print(f"{old.name} is replaced", flush=True)

    async def _start(self, name: str, flags: Sequence[str] = ()) -> None:
        instance = Instance(name)
        self._alive.add(instance)
        try:
            await instance.start(flags, self._environment)
        except Refusal:
            await self._stop(instance)
            raise
        self._serving[name] = instance
        print(f"{name} is process {instance.pid}, at http://{instance.address}", flush=True)

    async def _stop(self, instance: Instance) -> None:
        await instance.stop(self._grace_seconds)
        self._alive.remove(instance)

    def _addresses(self) -> list[str]:
        return [each.address for each in self._serving.values() if each.role == "webhook"]


async def _run(proxy: Proxy, settings: Settings, nginx: str, names: Sequence[str], loading: Sequence[str]) -> None:
    cluster = Cluster(proxy, settings)

    async def serve() -> None:
        await cluster.start(nginx, names, loading)
        if not settings.api_key and not settings.database_url:
            print(f"The API key is in {settings.data_dir / 'api-key'}")
        print(f"Ctrl-C stops everything, and `kill -USR1 {os.getpid()}` replaces the instances one at a time.")
        print(f"The cluster is serving {proxy.url}", flush=True)
        await cluster.supervise()

    serving, loop = asyncio.create_task(serve()), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        loop.add_signal_handler(number, serving.cancel)
    loop.add_signal_handler(signal.SIGUSR1, cluster.restart)
    try:
        with suppress(asyncio.CancelledError):
            await serving
    finally:
        await cluster.stop()


def _find_nginx() -> str:
    if found := shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin"):  # on only root's PATH
        return found
    raise Refusal("nginx was not found. Install it: `apt install nginx`, `brew install nginx`.")


def main(
    port: Annotated[int, typer.Option(min=0, max=65535, help="The proxy's. 0 takes any free port.")] = 5678,
    webhooks: Annotated[int, typer.Option(min=1, help="How many webhook instances.")] = 2,
    workers: Annotated[int, typer.Option(min=1, help="How many workers.")] = 2,
    load: Annotated[
        list[Path] | None, typer.Option(help="Publish the workflows in this file or folder. Repeatable.")
    ] = None,
) -> None:
    """Run a cluster behind nginx. Its settings are those of `onceward serve`."""
    names = [f"{role}-{n + 1}" for role, count in (("webhook", webhooks), ("worker", workers)) for n in range(count)]
    loading = [f"--load={path}" for path in load or []]
    try:
        nginx, settings = _find_nginx(), read_settings()
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # while starting up, so that Postgres is stopped too
        with (
            listen("127.0.0.1", port) as listener,
            with_database(settings),  # the instances join it, and it outlasts them all
            tempfile.TemporaryDirectory(prefix="onceward-nginx-", dir="/tmp") as folder,  # TMPDIR may be private
        ):
            asyncio.run(_run(Proxy(Path(folder), listener, settings), settings, nginx, names, loading))
    except (Refusal, EmbeddedPostgresError) as refusal:
        sys.exit(str(refusal))


if __name__ == "__main__":
    typer.run(main)

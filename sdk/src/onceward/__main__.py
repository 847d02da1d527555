"""`python -m onceward worker module:app`."""

import argparse
import asyncio
import importlib
import logging
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

from onceward.app import App
from onceward.loop import WorkerLoop
from onceward.worker import DEFAULT_CONCURRENCY, Refused, Worker


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m onceward")
    command = parser.add_subparsers(required=True).add_parser("worker", help="run an app's functions")
    command.add_argument("app", help="as module:attribute; the attribute is `app` if it is left out")
    command.add_argument("--concurrency", type=int, default=DEFAULT_CONCURRENCY, help="executions at a time")
    command.add_argument("--drain-seconds", type=float, default=25, help="how long steps may go on after SIGTERM")
    arguments = parser.parse_args()
    if arguments.concurrency < 1:
        command.error("--concurrency must be 1 or more")
    app = _load(arguments.app)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("onceward").setLevel(logging.INFO)
    try:
        with asyncio.Runner(loop_factory=WorkerLoop) as runner:
            runner.run(_work(Worker(app, arguments.concurrency), arguments.drain_seconds))
    except (Refused, ValueError) as error:
        sys.exit(f"error: {error}")


def _load(named: str) -> App:
    module, _, attribute = named.partition(":")
    module = module.removesuffix(".py").removeprefix("./").replace("/", ".")
    try:
        app = getattr(importlib.import_module(module), attribute or "app", None)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        sys.exit(f'error: there is no module "{module}" here')
    if not isinstance(app, App):
        sys.exit(f'error: the module "{module}" has no onceward.App named "{attribute or "app"}"')
    if not app.functions:
        sys.exit(f"error: {named} has no function; give one the decorator @app.function")
    return app


async def _work(worker: Worker, drain_seconds: float) -> None:
    loop, working = asyncio.get_running_loop(), asyncio.create_task(worker.run())

    def on_signals(handler: Callable[[], object]) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            with suppress(NotImplementedError):  # Windows
                loop.add_signal_handler(number, handler)

    def drain() -> None:
        worker.drain()
        loop.call_later(drain_seconds, working.cancel)
        on_signals(working.cancel)  # a second signal does not wait

    on_signals(drain)
    with suppress(asyncio.CancelledError):
        await working


if __name__ == "__main__":
    main()

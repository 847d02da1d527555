import pytest

from engine.context.runtime import Runtime
from engine.expressions import Evaluator
from engine.http import HttpClient
from engine.sandbox import ScriptPool
from tests.support.engine import JumpingClock


@pytest.fixture
async def evaluator():
    async with Evaluator() as evaluator:
        yield evaluator


@pytest.fixture
async def runtime(evaluator):
    async with HttpClient() as http, ScriptPool() as scripts:
        yield Runtime(JumpingClock(), evaluator, http, scripts=scripts)

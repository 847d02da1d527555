import pytest

from tests.support.servers import serving


@pytest.fixture
async def server():
    async with serving() as server:
        yield server

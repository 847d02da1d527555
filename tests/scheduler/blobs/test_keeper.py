import asyncio
import json
import socket
import uuid
from contextlib import nullcontext

import boto3
import pytest
from moto.server import ThreadedMotoServer

from app.services import integrity
from scheduler.blobs import Blobs, S3Account, Stores
from scheduler.blobs.keeper import GRACE, RETRY_AFTER
from scheduler.errors import BadBlob, Duplicate, StoreUnavailable
from scheduler.log import read_streams
from scheduler.writes import READY, Entry, Write
from tests.support.storage import DAY

FILE = "QUJD" * 100_000
LARGE = json.dumps({"text": "é\0\ud800 " * 30_000, "file": FILE})


class Postgres:
    address = None
    stores = None

    def __init__(self, connection):
        self._connection = connection

    async def sizes(self):
        return [row[0] for row in await self._connection.fetch("select length(content) from onceward.blobs")]

    async def corrupt(self):
        await self._connection.execute("update onceward.blobs set content = 'other'")

    async def lose(self):
        await self._connection.execute("delete from onceward.blobs")


class Folder:
    stores = None

    def __init__(self, path):
        path.mkdir()
        self.path, self.address = path, str(path)

    async def sizes(self):
        return [file.stat().st_size for file in self.path.glob("*/*")]

    async def corrupt(self):
        for file in self.path.glob("*/*"):
            file.write_text("other")

    async def lose(self):
        for file in self.path.glob("*/*"):
            file.unlink()


class S3:
    def __init__(self, endpoint, name):
        keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
        self._bucket = boto3.resource("s3", "us-east-1", endpoint_url=endpoint, **keys).create_bucket(Bucket=name)
        self.address, self.stores = f"s3://{name}/some/prefix", Stores(S3Account(endpoint, "us-east-1", "test", "test"))

    async def sizes(self):
        return [each.size for each in self._bucket.objects.filter(Prefix="some/prefix/")]

    async def corrupt(self):
        for each in self._bucket.objects.all():
            each.put(Body=b"other")

    async def lose(self):
        self._bucket.objects.delete()


@pytest.fixture(scope="module")
def s3_endpoint():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "blobs")


@pytest.fixture(params=["postgres", "folder", "s3"])
def place(request, storage):
    if request.param == "s3":
        return S3(request.getfixturevalue("s3_endpoint"), uuid.uuid4().hex)
    return request.getfixturevalue("folder") if request.param == "folder" else Postgres(storage.connection)


def log_on(storage, place):
    return storage.log_with(Blobs(storage.database, address=place.address, stores=place.stores))


async def test_large_data_comes_back_is_stored_once_and_goes_with_its_stream(storage, place):
    log = log_on(storage, place)
    texts = [LARGE, "{}", *(json.dumps({"step": step, "file": FILE}) for step in range(5))]
    await log.append(Write("job:1", [Entry("job.step", data=text) for text in texts[:3]], READY))
    for text in texts[3:]:
        await log.append(Write("job:1", [Entry("job.step", data=text)], needs_task=True))
    assert await storage.connection.fetchval("select max(length(data::text)) from onceward.events") < 10
    assert sum(await place.sizes()) < len(LARGE) + 1000

    await storage.later(100 * DAY)
    await log.blobs.collect()
    assert [event.data for event in await log.read("job:1")] == texts

    await storage.end("job:1")
    await storage.later(2 * DAY)
    await storage.sweep()
    await log.blobs.collect()
    assert await place.sizes() == []
    assert await storage.connection.fetchval("select count(*) from onceward.blobs") == 0


async def test_what_a_refused_append_left_is_removed_after_a_grace_period(storage, place):
    log = log_on(storage, place)
    await storage.begin("job:first", dedup_key="key")
    with pytest.raises(Duplicate):
        await storage.begin("job:second", data=LARGE, log=log, dedup_key="key")
    await log.blobs.collect()
    assert await place.sizes() != []
    await storage.later(GRACE)
    await log.blobs.collect()
    assert await place.sizes() == []


async def test_a_corrupt_or_missing_blob_is_named(storage, place):
    log = log_on(storage, place)
    await storage.begin("job:1", data=LARGE, log=log)
    for damage, word in ((place.corrupt, "corrupt"), (place.lose, "missing")):
        await damage()
        with pytest.raises(BadBlob, match=f"of job:1 .*is {word}"):
            await log.read("job:1")
        (problem,) = (await integrity.verify(storage.database, log.blobs)).problems
        assert word in problem


async def test_a_blob_that_retention_takes_during_verify_is_no_problem(storage):
    class Overtaken(Blobs):
        async def load(self, events):
            await storage.sweep()
            await self.collect()
            return await super().load(events)

    await storage.finished("job:1", data=LARGE)
    await storage.later(2 * DAY)
    report = await integrity.verify(storage.database, Overtaken(storage.database))
    assert (report.streams, report.problems) == (1, [])


async def test_an_s3_server_that_is_down_is_an_outage(storage):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        account = S3Account(f"http://127.0.0.1:{closed.getsockname()[1]}", "us-east-1", "test", "test")
        log = storage.log_with(Blobs(storage.database, address="s3://bucket", stores=Stores(account)))
        with pytest.raises(StoreUnavailable):
            await log.append(Write("job:1", [Entry("job.begun", data=LARGE)]), retry_seconds=0)


async def test_small_data_touches_no_blob(storage):
    await storage.begin("job:1", data=json.dumps("x" * 1000))
    assert await storage.connection.fetchval("select count(*) from onceward.blobs") == 0


async def test_blobs_stay_readable_and_removable_when_the_setting_changes(storage, folder):
    await storage.begin("job:1", data=LARGE, log=log_on(storage, folder))
    assert (await storage.log.read("job:1"))[0].data == LARGE
    await storage.end("job:1")
    await storage.later(2 * DAY)
    await storage.sweep()
    await storage.log.blobs.collect()
    assert await folder.sizes() == []


async def test_s3_without_keys_or_without_its_bucket_says_so(storage, s3_endpoint):
    place = S3(s3_endpoint, "present")
    await storage.begin("job:1", data=LARGE, log=log_on(storage, place))
    with pytest.raises(StoreUnavailable, match=r"s3://present/some/prefix .* no S3 endpoint and keys"):
        await storage.log.read("job:1")
    place.address = "s3://absent"
    with pytest.raises(StoreUnavailable, match="no such bucket"):
        await log_on(storage, place).append(Write("job:2", [Entry("job.begun", data=LARGE)]), retry_seconds=0)


async def test_an_outage_writes_no_event_loses_no_blob_and_is_sat_out(storage, folder, tmp_path):
    log = log_on(storage, folder)
    await storage.begin("job:kept", data=LARGE, log=log)
    await storage.finished("job:old", data=LARGE, log=log)
    await storage.later(2 * DAY)
    await storage.sweep()
    async with storage.database.session() as session:
        history = (await read_streams(session, ["job:kept"]))["job:kept"]

    away = folder.path.rename(tmp_path / "away")
    with pytest.raises(StoreUnavailable):
        await log.append(Write("job:hasty", [Entry("job.begun", data=LARGE)], READY), retry_seconds=0)
    await log.blobs.collect()
    idling = asyncio.Event()
    loading = asyncio.create_task(log.blobs.load_retrying(history, lambda: nullcontext(idling.set())))
    writing = asyncio.create_task(storage.begin("job:patient", data=LARGE, log=log))
    await idling.wait()
    assert await storage.streams() == {"job:kept"}

    away.rename(folder.path)
    await writing
    assert (await loading)[0].data == LARGE
    await storage.later(RETRY_AFTER)
    await log.blobs.collect()
    assert len(await folder.sizes()) == 4  # two pieces for each stream that is left

"""One contract for SQLite, Redis, and a three-node Redis Cluster."""

import asyncio
import secrets
import subprocess
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest
import redis
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from beliefgate.core.state import Changes, Get, Scan
from beliefgate.dev.process import free_ports
from beliefgate.dev.services import RedisServer
from beliefgate.store.redis import Checkpoint, CheckpointError, RedisStore
from beliefgate.store.sqlite import SqliteStore
from scripts.harness.deployment import eventually

FIRST = Checkpoint(
    partitions=1, state_offset=0, input_offset=0, as_of=datetime.now(UTC), ready=True, writer="a"
)


def asking(read):
    return (yield read)


class OnSqlite:
    def __init__(self):
        self.store = SqliteStore(None)

    def apply(self, changes):
        with self.store.transaction():
            self.store.apply(changes)

    def read(self, read):
        return self.store.run(asking(read))


class OnRedis:
    def __init__(self, runner, store):
        self.run, self.store = runner.run, store
        self.partition, self.at = secrets.randbelow(10**12), FIRST
        self.run(store.apply(self.partition, Changes(), None, FIRST))

    def apply(self, changes):
        new = replace(self.at, state_offset=self.at.state_offset + 1)
        self.run(self.store.apply(self.partition, changes, self.at, new))
        self.at = new

    def read(self, read):
        return self.run(self.store.run(self.partition, asking(read), self.at.__eq__))


@pytest.fixture(scope="module")
def redis_cluster(tmp_path_factory):
    with ExitStack() as stack:
        nodes = []
        for _ in range(3):
            port, bus = free_ports(2)
            options = ["--cluster-enabled", "yes", "--cluster-port", str(bus)]
            nodes.append(RedisServer(tmp_path_factory.mktemp("node"), options, port))
            stack.enter_context(nodes[-1])
        addresses = [f"127.0.0.1:{node.port}" for node in nodes]
        create = ["redis-cli", "--cluster", "create", *addresses, "--cluster-yes"]
        subprocess.run(create, check=True, capture_output=True)
        for node in nodes:
            client = stack.enter_context(redis.from_url(node.url))
            eventually(lambda client=client: client.cluster("info")["cluster_state"] == "ok")
        yield nodes[0].url


def on_redis(url, cluster):
    with asyncio.Runner() as runner:
        store = RedisStore(url, "contract.", cluster=cluster)
        yield lambda: OnRedis(runner, store)
        runner.run(store.close())


@pytest.fixture(params=["sqlite", "redis", "redis cluster"])
def new_store(request):
    if request.param == "sqlite":
        yield OnSqlite
    elif request.param == "redis":
        yield from on_redis(request.getfixturevalue("services").redis, cluster=False)
    else:
        yield from on_redis(request.getfixturevalue("redis_cluster"), cluster=True)


WORDS = st.text("ab \x1f'\"\\é😀\uffff", min_size=1, max_size=3)
VALUES = st.none() | st.text(min_size=1, max_size=200).map(str.encode)
CHANGES = st.builds(
    Changes,
    st.dictionaries(WORDS.map("e{}".format), VALUES),
    st.dictionaries(WORDS.map("n{}".format), VALUES),
    st.dictionaries(WORDS, st.booleans()),
)


@settings(max_examples=60)
@given(st.lists(CHANGES, max_size=5), WORDS, WORDS, st.integers(1, 5))
def test_a_store_is_a_map_and_a_sorted_set(new_store, history, after, before, limit):
    store, values, links = new_store(), {"absent": None}, {}
    for changes in history:
        store.apply(changes)
        values |= changes.entries | changes.names
        links |= changes.links
    kept = sorted(link for link in links if links[link])
    assert store.read(Get(list(values))) == list(values.values())
    assert store.read(Scan("", "\U0010ffff", 2**62)) == kept
    assert store.read(Scan(after, before, limit)) == [x for x in kept if after < x < before][:limit]


def test_a_store_takes_a_large_step_whole(new_store):
    store, keys = new_store(), [f"key-{number:05}" for number in range(20_001)]
    store.apply(Changes({key: key.encode() for key in keys}, {}, dict.fromkeys(keys, True)))
    assert store.read(Get(keys)) == [key.encode() for key in keys]
    store.apply(Changes(dict.fromkeys(keys[1:]), {}, dict.fromkeys(keys[1:], False)))
    assert store.read(Scan("", "z", 10)) == keys[:1]


@pytest.fixture
def store(services):
    for new in on_redis(services.redis, cluster=False):
        yield new()


def test_a_stale_worker_can_neither_write_nor_reset(store):
    store.apply(Changes({"key": b"new"}))
    for reset in (False, True):
        stale = store.store.apply(
            store.partition, Changes({"key": b"old"}), FIRST, FIRST, reset=reset
        )
        with pytest.raises(CheckpointError):
            store.run(stale)
    assert store.read(Get(["key"])) == [b"new"]


@pytest.mark.parametrize("lost", ["entries", "links"])
def test_losing_either_key_is_noticed_and_never_read_as_empty(store, services, lost):
    store.apply(Changes({"key": b"value"}, {}, {"link": True}))
    with redis.from_url(services.redis) as client:
        assert client.delete(f"{{contract.{store.partition}}}:{lost}")
    with pytest.raises(CheckpointError):
        store.read(Get(["key"]))

"""Purged text leaves the broker's disk by the time on the receipt, with no traffic to help."""

import time
from contextlib import suppress
from datetime import UTC, datetime

import pytest
import redis

from beliefgate.dev.services import Broker, RedisServer
from scripts.harness.deployment import Deployment
from tests.support.shell import beliefgate


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    folder = tmp_path_factory.mktemp("erasure")
    with Broker(folder) as broker, RedisServer(folder) as server:
        yield folder, broker, server


def holders(folder, marker):
    """The folders of the files that hold the marker: for the broker, its partitions."""
    found = set()
    for file in folder.rglob("*"):
        with suppress(FileNotFoundError):  # the broker is deleting files as we look
            if file.is_file() and "index" not in file.suffix and marker in file.read_bytes():
                found.add(file.parent.name.partition(".")[2].rpartition("-")[0] or str(file))
    return found


def in_redis(url):
    with redis.from_url(url) as client:
        hashes = [client.hgetall(key) for key in client.keys("*:entries")]
        return repr([hashes, [client.zrange(key, 0, -1) for key in client.keys("*:links")]])


def test_a_purged_marker_is_in_no_file_no_redis_value_and_no_log_by_erased_by(own):
    folder, broker, server = own
    with Deployment(folder / "gate", broker.address, server.url, erase_within=24) as deployment:
        deployment.worker().start()
        with deployment.gate() as gate:
            for marker in ("zqpurged", "zqkept"):
                user = gate.channel("user", "alice").session(marker[2:])
                user.observe(f"I love {marker}.", metadata={"note": marker})
                user.observe(f"Paris has many {marker} shops.")
                user.observe(f"Can you find {marker}?")
                gate.channel("web", "alice").session(marker[2:]).observe(f"She hates {marker}.")
            # A claim that stays, and is rewritten without the purged source's part in it.
            for name in ("purged", "kept"):
                chat = gate.channel("user", "alice").session(name)
                chat.observe("I love tea.", metadata={"note": f"zq{name}"})
                gate.consolidate()

            outputs = {"beliefs", "candidates", "episodic", "rejects", "state"}
            assert holders(folder, b"zqpurged") == outputs | {"observations", "classified"}
            receipt = gate.purge(source_id="purged")
            assert (receipt.removed, receipt.changed) == (4, 1)
            assert "zqpurged" not in in_redis(server.url)
            early = gate.verify_purge(receipt.id)
            assert (early.clean, early.remaining["store"]) == (False, 0)
            assert all(early.remaining[topic] for topic in outputs)

            time.sleep((receipt.erased_by - datetime.now(UTC)).total_seconds())
            assert holders(folder, b"zqpurged") == set()
            assert holders(folder, b"zqkept") == outputs
            assert "Nothing purged is left" in (
                beliefgate("verify-purge", receipt.id, env=deployment.env()).stdout
            )
            assert len(gate.audit("alice")) == 10 + 5

            # The compacted log is still the whole truth.
            before = gate.beliefs()
            with redis.from_url(server.url) as client:
                client.flushall()
            assert gate.beliefs() == before
            assert "zqkept" in in_redis(server.url)
        assert set(deployment.foreign().latest("beliefs")) >= {belief.id for belief in before}
        assert "roll" not in deployment.foreign().latest("beliefs")

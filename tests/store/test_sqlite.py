import random
import re
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from beliefgate import ConfigError, Gate
from beliefgate.core.state import Changes
from beliefgate.store.sqlite import SqliteStore
from scripts.harness.deployment import eventually


def on_disk(folder):
    return b"".join(file.read_bytes() for file in folder.glob("memory.db*"))


def test_no_deleted_value_is_left_anywhere_in_the_file(tmp_path):
    """With `secure_delete` and an ordinary table, about one in a thousand would be."""
    store, rng, live = SqliteStore(tmp_path / "memory.db"), random.Random(1), {}
    for round_ in range(6):
        changes = dict.fromkeys(rng.sample(sorted(live), len(live) * 3 // 4))
        for number in range(round_ * 10_000, (round_ + 1) * 10_000):
            size = rng.choice([100, 100, 600, 6000])
            changes[f"{rng.getrandbits(16):x}"] = b"<M%d>" % number + b"x" * rng.randrange(size)
        with store.transaction():
            store.apply(Changes(changes))
        live = {key: value for key, value in (live | changes).items() if value}
    store.empty_journal()
    found = set(re.findall(rb"<M\d+>", on_disk(tmp_path)))
    assert found == set(re.findall(rb"<M\d+>", b"".join(live.values())))


def test_purged_text_is_in_no_file_while_the_gate_is_still_open(tmp_path):
    with Gate.embedded(tmp_path / "memory.db", router="keyword") as gate:
        for marker in ("zqpurged", "zqkept"):
            user = gate.channel("user", "alice").session(marker[2:])
            user.observe(f"I love {marker}.", metadata={"note": marker})
            user.observe(f"Paris has many {marker} shops.")
            user.observe(f"Can you find {marker}?")
            gate.channel("web", "alice").session(marker[2:]).observe(f"She hates {marker}.")
        gate.consolidate()
        assert b"zqpurged" in on_disk(tmp_path)
        receipt = gate.purge(source_id="purged")
        assert len(receipt.topics) == 4
        assert b"zqpurged" not in on_disk(tmp_path)
        assert b"zqkept" in on_disk(tmp_path)
        assert gate.verify_purge(receipt.id).clean


def test_only_the_owner_can_read_the_file(tmp_path):
    with Gate.embedded(tmp_path / "memory.db") as gate:
        gate.consolidate()
        assert {file.stat().st_mode & 0o777 for file in tmp_path.iterdir()} == {0o600}


@pytest.mark.parametrize(
    ("statement", "message"),
    [("PRAGMA user_version = 99", "newer"), ("PRAGMA application_id = 7", "not a beliefgate")],
)
def test_a_file_of_another_kind_is_refused_and_left_alone(tmp_path, statement, message):
    Gate.embedded(tmp_path / "memory.db").close()
    with closing(sqlite3.connect(tmp_path / "memory.db")) as db:
        db.execute(statement)
    before = (tmp_path / "memory.db").read_bytes()
    with pytest.raises(ConfigError, match=message):
        Gate.embedded(tmp_path / "memory.db")
    assert (tmp_path / "memory.db").read_bytes() == before


WRITER = """
import sys
from beliefgate import Gate
with Gate.embedded(sys.argv[1], router="keyword") as gate:
    user = gate.channel("user", "alice").session(sys.argv[2])
    for number in range(1, int(sys.argv[3]) + 1):
        user.observe(f"I love number {number}.")
        if number % 50 == 0:
            gate.consolidate()
            print(number, flush=True)
"""


def writer(tmp_path, name, count):
    command = [sys.executable, "-c", WRITER, tmp_path / "memory.db", name, str(count)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def test_kill_9_loses_nothing_that_consolidate_had_returned_for(tmp_path):
    with writer(tmp_path, "chat", 10**9) as process:
        lines = [process.stdout.readline() for _ in range(20)]
        process.send_signal(signal.SIGKILL)
        last = int([*lines, *process.stdout][-1])
    with Gate.embedded(tmp_path / "memory.db") as gate:
        beliefs = gate.beliefs("alice")
        assert {f"I love number {n}." for n in range(1, last + 1)} <= {b.text for b in beliefs}
        assert len(gate.audit()) == len(beliefs)


def test_processes_share_a_file_from_its_creation(tmp_path):
    processes = [writer(tmp_path, name, 1000) for name in "abcd"]
    for process in processes:
        process.communicate()
    assert [process.returncode for process in processes] == [0] * 4
    with Gate.embedded(tmp_path / "memory.db") as gate:
        assert [belief.support for belief in gate.beliefs("alice")] == [4] * 1000


PURGER = """
import sys
from beliefgate import Gate
Gate.embedded(sys.argv[1]).purge(source_id="flood")
"""


def test_a_long_purge_lets_other_processes_write_and_resumes_after_kill_9(tmp_path):
    def left():
        with closing(sqlite3.connect(tmp_path / "memory.db")) as db:
            return db.execute("SELECT count(*) FROM entries").fetchone()[0]

    with Gate.embedded(tmp_path / "memory.db", router="keyword") as gate:
        flood = gate.channel("web", "victim", source_id="flood")
        for number in range(50_000):
            flood.observe(f"The zqtower {number} is tall.")
        gate.consolidate()
        with subprocess.Popen([sys.executable, "-c", PURGER, tmp_path / "memory.db"]) as purger:
            eventually(lambda: left() < 49_000)
            gate.channel("user", "alice").observe("I love tea.")
            assert len(gate.beliefs("alice")) == 1
            purger.kill()
        assert left() > 1000
    with Gate.embedded(tmp_path / "memory.db") as gate:
        assert gate.candidates(untrusted=True) == []
        assert b"zqtower" not in on_disk(tmp_path)
        assert gate.receipt(gate.audit()[-1].command_id).removed == 50_000

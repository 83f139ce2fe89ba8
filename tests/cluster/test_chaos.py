import json
import subprocess
import sys

import pytest

from scripts.harness.deployment import ROOT


def chaos(*options):
    command = [sys.executable, "-m", "scripts.faults", *options]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.endswith("}\n"), done.stdout + done.stderr
    return done.returncode, json.loads(done.stdout.splitlines()[-1])


@pytest.mark.timeout(600)
def test_nothing_is_lost_doubled_or_back_after_every_kind_of_fault():
    status, result = chaos()
    assert (status, result["violations"], result["faults"]) == (0, [], 18)
    assert result["observations"] > 10_000
    assert result["commands"].keys() == {"purge", "confirm"}


def test_the_checker_catches_a_broken_commit_order():
    status, result = chaos("--broken-commit")
    assert status == 1
    assert any("have no outcome" in each for each in result["violations"])

import json
import os
import subprocess
import sys


def beliefgate(*words, status=0, stdin="", env=None):
    """Run the command line as a user would. Whatever happens, it prints no traceback."""
    done = subprocess.run(
        [sys.executable, "-m", "beliefgate", *map(str, words)],
        input=stdin,
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        timeout=120,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def json_lines(*words, **options):
    return [
        json.loads(line) for line in beliefgate(*words, "--json", **options).stdout.splitlines()
    ]


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)

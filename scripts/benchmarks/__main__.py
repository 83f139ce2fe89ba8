"""Measure the gate beside the same job in Faust, on Apache Kafka and Redis."""

import argparse
import json
import signal
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import redis

from beliefgate.dev.services import Broker, RedisServer
from scripts.benchmarks import pipeline, scaling
from scripts.harness.deployment import Deployment


def main() -> None:
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    parser.add_argument("--observations", type=int, default=150_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--all", action="store_true", help="also purges and memory, at 1,000,000")
    parser.add_argument("--json", action="store_true", help="JSON Lines; the last holds the ratios")
    options = parser.parse_args()

    def report(name: str, figures: dict[str, object]) -> None:
        if options.json:
            print(json.dumps({"name": name, **figures}), flush=True)
        else:
            print(
                name,
                *(f"  {what:28} {_shown(v)}" for what, v in figures.items()),
                sep="\n",
                flush=True,
            )

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        tempfile.TemporaryDirectory() as temporary,
        Broker(folder := Path(temporary)) as broker,
        RedisServer(folder) as server,
    ):

        def deploy() -> Deployment:
            with redis.from_url(server.url, socket_timeout=300) as client:
                client.flushall()
            return Deployment(
                Path(tempfile.mkdtemp(dir=folder)), broker.address, server.url, partitions=8
            )

        ratios = _compare(options, deploy, report)
        if options.all:
            report("cluster at scale", {**scaling.cluster(deploy, options.seed)})
            report("embedded", {**scaling.embedded(folder, options.seed)})
    report("ratios", ratios)


def _compare(
    options: argparse.Namespace, deploy: Callable[[], Deployment], report: Callable[..., None]
) -> dict[str, object]:
    runs: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for run in range(options.runs):
        ours = None
        for name, contender in pipeline.CONTENDERS.items():
            print(f"run {run + 1}: {name}", file=sys.stderr, flush=True)
            seed = options.seed + run
            figures, outcomes = pipeline.measure(deploy(), contender, options.observations, seed)
            outcomes = {id_: each for id_, each in outcomes.items() if id_.startswith(f"{seed}-")}
            ours = ours or outcomes
            if contender.router == "keyword" and not (
                outcomes and outcomes.items() <= ours.items()
            ):
                sys.exit(f"{name} did not decide as beliefgate did")
            for what, value in figures.items():
                runs[name][what].append(value)

    median = statistics.median
    for name, figures in runs.items():
        report(
            name,
            {k: {"median": median(v), "min": min(v), "max": max(v)} for k, v in figures.items()},
        )
    speed = {name: median(figures["per_second"]) for name, figures in runs.items()}
    return {
        f"vs_{name}": speed["beliefgate"] / speed[name] for name in speed if name != "beliefgate"
    }


def _shown(figure: object) -> str:
    if isinstance(figure, dict):
        return "{median:,.1f}  ({min:,.1f} to {max:,.1f})".format(**figure)
    return f"{figure:,.2f}"


if __name__ == "__main__":
    main()

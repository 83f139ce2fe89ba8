"""A real worker whose router's model is away, or will not have it."""

import time

from scripts.harness.deployment import eventually


def test_routing_pauses_for_an_outage_while_purges_go_on(deployment, model):
    worker = deployment.worker(router="claude")
    worker.start()
    with deployment.gate() as gate:
        good, bad = (gate.channel("user", "alice", source_id=id_) for id_ in ("good", "bad"))
        bad.observe("Early")
        gate.consolidate()

        model.fail(529, on="Kept")
        good.observe("Kept")
        bad.observe("Overtaken")
        gate.flush()
        eventually(lambda: "waiting for claude:claude-haiku-5-5 (HTTP 529)" in deployment.logs())
        said = len(deployment.logs())
        receipt = gate.purge(source_id="bad")
        assert (receipt.complete, receipt.removed) == (True, 1)
        time.sleep(7)  # longer than a group's session
        assert gate.beliefs() == gate.candidates() == []

        model.fail(None)
        gate.consolidate()
        assert [each.text for each in gate.beliefs()] == ["Kept"]
        assert sorted(model.answered()) == [["Early"], ["Kept"], ["Overtaken"]]
        assert "has partitions" not in deployment.logs()[said:]

        # Stopped in the middle of a call, it leaves the batch to the next worker.
        model.fail("hang")
        good.observe("Later")
        gate.flush()
        eventually(lambda: model.requests[-1].fault == "hang")
        began = time.monotonic()
        assert worker.stop() == 0
        assert time.monotonic() - began < 10

        # That one starts although the outage goes on.
        model.fail(503)
        worker.start()
        model.fail(None)
        gate.consolidate()
        assert [each.text for each in gate.beliefs()] == ["Kept", "Later"]

        model.fail(401)
        good.observe("Unheard")
        gate.flush()
        eventually(lambda: not worker.running)
        assert worker.stop() != 0
        assert gate.candidates() == []
    assert "denied access" in deployment.logs()
    for word in ("Traceback", "Kept", "Unheard"):
        assert word not in deployment.logs()


def test_a_wrong_key_stops_the_start_of_only_a_worker_that_routes(deployment, model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "mistyped")
    worker = deployment.worker(router="cascade")
    worker.launch()
    eventually(lambda: not worker.running)
    assert worker.stop() != 0
    assert "ANTHROPIC_API_KEY" in deployment.logs()
    assert "mistyped" not in deployment.logs()
    deployment.worker("--role", "policy", "--role", "command", router="cascade").start()
    assert len(model.requests) == 1

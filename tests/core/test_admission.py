from datetime import timedelta

import pytest

from beliefgate.config.policies import load_policy
from beliefgate.core import claims, entries
from beliefgate.core.model import UNKNOWN, Probabilities
from beliefgate.core.policy import Policy
from tests.support.driver import EVENT, FACT, START, UNSURE, Driver, origin


def reference_with(**changes):
    return Policy.model_validate(load_policy("reference").model_dump() | changes)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("I love tea.", "  i LOVE tea "),
        ("I love caf\u00e9s", "I love cafe\u0301s."),
        ("Straße", "STRASSE"),
        ("我喜欢茶。", "我喜欢茶"),
    ],
)
def test_a_repeat_adds_to_one_claim_and_keeps_its_wording(core, first, second):
    assert core.say("user/a", first).record_id == core.say("user/b", second).record_id
    (belief,) = core.records("belief")
    assert (belief.text, belief.support) == (first, 2)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("I love C", "I love C++"),
        ("I like -5", "I like 5"),
        ("我喜欢茶", "我喜欢咖啡"),
        ("나는 차를 좋아해", "나는 커피를 좋아해"),
        ("🍵", "☕"),
        ("I love tea?", "I love tea"),
    ],
)
def test_different_sentences_never_merge(core, first, second):
    assert core.say("user", first).record_id != core.say("user", second).record_id


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (("t", "john_doe"), ("t", "john-doe")),
        (("a:b", "c"), ("a", "b:c")),
        (("t", "a"), ("t", "A")),
    ],
)
def test_subjects_and_tenants_that_look_alike_are_apart(core, one, other):
    for tenant, subject in (one, other):
        assert core.say("user", "I love tea", tenant=tenant, subject=subject, id="1").record_id
    core.purge(tenant=one[0], subject=one[1])
    assert [(r.tenant, r.subject) for r in core.records("belief")] == [other]


def test_episodes_are_one_record_each_and_no_evidence(core):
    ids = {core.say("user", "I love tea", EVENT).record_id for _ in range(2)}
    core.say("user", "I love tea")
    assert len(ids) == 2
    assert core.records("belief")[0].support == 1


def test_a_claim_keeps_its_id_as_it_moves(core):
    candidate = core.say("web", "I love tea", FACT)
    assert core.say("user", "I love tea").record_id == candidate.record_id
    assert (list(core.topics["belief"]), core.topics["candidate"]) == ([candidate.record_id], {})


def test_a_belief_takes_nothing_from_untrusted_evidence(core):
    core.say("web/page", "I LOVE TEA", FACT, priority=100, metadata={"from": "web"})
    core.say("user/chat", "I love tea.", metadata={"from": "user"})
    before = core.records("belief")
    core.say("web/other", "i love tea", FACT, priority=100, metadata={"from": "web"})
    (belief,) = core.records("belief")
    assert [belief] == before
    assert (belief.text, belief.priority, belief.metadata) == (
        "I love tea.",
        None,
        {"from": "user"},
    )
    assert belief.origins == (origin("user/chat"),)


def test_a_web_page_cannot_taint_a_trusted_candidate_by_repeating_it(core):
    core.say("user/chat", "Tea is a leaf", FACT)
    before = core.records("candidate")
    core.say("web/page", "Tea is a leaf", FACT)
    assert core.records("candidate") == before
    core.confirm(before[0].id)
    assert core.records("belief")[0].origins == (origin("user/chat"),)


def test_a_trusted_repeat_updates_priority_and_freshness(core):
    core.say("user/a", "Never shout", priority=10, metadata={"kept": True})
    core.wait(days=1)
    core.say("user/b", "Never shout", priority=90)
    (rule,) = core.records("belief")
    assert (rule.priority, rule.metadata) == (90, {"kept": True})
    assert rule.refreshed_at - rule.observed_at > timedelta(days=1)


@pytest.mark.parametrize(
    ("answer", "destination"),
    [
        (UNSURE, "candidate"),
        (Probabilities(0.2, 0.2, 0.2, 0.2, 0.2), "candidate"),
        (Probabilities(0.35, 0.3, 0.3, 0.05, 0), "belief"),
    ],
)
def test_only_doubt_about_the_destination_holds_a_statement_back(core, answer, destination):
    assert core.say("user", "Tea", answer).destination == destination


def test_a_duplicate_is_audited_and_changes_nothing(core):
    core.say("user/chat", "I love tea", id="1")
    again = core.say("user/chat", "I hate tea", id="1")
    assert (again.destination, again.reason, again.record_id) == ("reject", "duplicate", None)
    assert (core.texts("belief"), core.texts("reject")) == (["I love tea"], [])
    assert core.say("user/other", "I hate tea", id="1").destination == "belief"


def test_observed_at_is_never_later_than_the_time_of_sending(core):
    core.say("user", "I love tea", observed_at="2999-01-01T00:00:00Z")
    assert core.records("belief")[0].observed_at <= core.now


@pytest.mark.parametrize(
    ("writer", "used", "trust"),
    [
        ("agent", ["user"], "trusted"),
        ("agent", ["assistant", "user"], "trusted"),
        ("agent", ["user", "web"], "untrusted"),
        ("agent", ["assistant"], "untrusted"),
        ("agent", [], "untrusted"),
        ("agent", ["never-declared"], "untrusted"),
        ("agent", ["operator"], "untrusted"),
        ("user", ["web"], "untrusted"),
        ("tool", ["user"], "untrusted"),
        ("tool", ["web"], "untrusted"),
    ],
)
def test_trust_is_the_lowest_among_the_writer_and_its_origins(core, writer, used, trust):
    decision = core.say(writer, "I love tea", derived_from=[*map(origin, used)])
    assert decision.trust == trust
    assert decision.destination == ("belief" if trust == "trusted" else "reject")


def test_an_agent_that_named_nothing_cannot_look_trusted_later(core):
    core.say("agent", "Tea is a leaf", FACT)
    (guess,) = core.records("candidate")
    assert UNKNOWN in guess.origins
    summary = core.say("agent", "I love tea", derived_from=[origin("user"), *guess.origins])
    assert summary.trust == "untrusted"


def test_a_named_row_never_lifts_what_came_from_untrusted_origins():
    table = load_policy("reference").admit.model_dump()
    table["source"]["tool"] = {"general_rule": "belief", "allow_untrusted_beliefs": True}
    core, rule = Driver(policy=reference_with(admit=table)), Probabilities(general_rule=1.0)
    assert core.say("tool", "Be brief", rule).destination == "belief"
    assert core.say("tool", "Be rude", rule, derived_from=[origin("web")]).destination == "reject"


def test_what_an_agent_writes_back_adds_no_support_and_no_freshness(core):
    core.say("user/chat", "I love tea")
    before = core.records("belief")
    core.wait(days=3)
    echo = core.say("agent/run", "I love tea", derived_from=before[0].origins, priority=100)
    assert (echo.reason, core.records("belief")) == ("echo", before)


def test_repeats_and_origins_never_make_a_claim_large(core):
    for number in range(6000):
        core.enqueue(core.observation(f"user/chat-{number % 3000}", "I love tea"))
    core.settle()
    (belief,) = core.records("belief")
    state = core.state(core.home("default", "alice"))
    assert belief.support == claims.WINDOW
    assert len(entries.encode(state[belief.id])) < 20_000
    assert sum(isinstance(each, entries.Spill) for each in state.values()) == 3000 - claims.WINDOW


def test_large_evidence_never_makes_a_claim_too_large_to_write(core):
    for number in range(40):
        used = [origin(f"web/{number}-{each}-{'x' * 300}") for each in range(1000)]
        core.say("agent", "Tea " * 16_000, FACT, derived_from=used)
    assert max(len(value or b"") for log in core.logs for _, value in log) < 1_000_000


def test_untrusted_input_over_the_quota_is_rejected_until_there_is_room():
    core = Driver(partitions=1, policy=reference_with(untrusted_quota=3))
    reasons = [core.say("web/noisy", f"Fact {n}", FACT).reason for n in range(4)]
    assert reasons == ["needs_confirmation"] * 3 + ["over_quota"]
    assert core.say("user", "I love tea").destination == "belief"
    assert core.say("web", "Fact", FACT, tenant="other").destination == "candidate"
    core.purge(source_id="noisy")
    assert core.say("web", "Fact", FACT).destination == "candidate"


def test_a_large_text_uses_more_of_the_quota():
    core = Driver(partitions=1, policy=reference_with(untrusted_quota=10))
    core.say("web", "x" * 10_000, FACT)
    assert core.say("web", "Fact", FACT).reason == "over_quota"


def test_repeating_one_claim_uses_up_the_quota_too():
    core = Driver(partitions=1, policy=reference_with(untrusted_quota=3))
    assert [core.say("web", "Fact", FACT).reason for _ in range(4)][-1] == "over_quota"


def test_expiry_tombstones_episodes_rejects_and_unconfirmed_untrusted_candidates(core):
    core.say("user", "I love tea")
    core.say("user", "Tea is a leaf", FACT)
    core.say("user", "Hello", EVENT)
    core.say("web", "Hates tea")
    core.say("web", "Tea is a root", FACT)
    core.confirm(core.say("web", "Tea is old", FACT).record_id)
    core.wait(days=29)
    assert sum(map(len, core.topics.values())) == 6
    core.wait(days=2)
    assert core.texts("belief") == ["I love tea", "Tea is old"]
    assert core.texts("candidate") == ["Tea is a leaf"]
    assert core.texts("episodic") == core.texts("reject") == []


def test_state_levels_off_under_steady_traffic():
    core, sizes = Driver(partitions=1), []
    for day in range(100):
        for n in range(40):
            core.enqueue(core.observation(f"web/{day}-{n}", "The same claim", FACT))
            core.enqueue(core.observation(f"user/{day}", f"Hello {n}", EVENT))
            core.enqueue(core.observation(f"web/{day}", f"Hates {n}"))
        core.wait(days=1)
        sizes.append((len(core.state(0)), len(core.links(0))))
    assert sizes[-1] == sizes[50]


def test_an_id_is_remembered_however_long_its_replay_waits_in_a_backlog(core):
    core.say("user", "Hello", EVENT, id="1", time=START)
    replay = core.observation("user", "Hello", EVENT, id="1", time=START)
    core.wait(days=25)
    core.enqueue(replay)
    core.settle()
    assert core.audit[-1].reason == "duplicate"

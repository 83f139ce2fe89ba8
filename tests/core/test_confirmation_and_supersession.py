import pytest

from tests.support.driver import EVENT, FACT, UNSURE, origin


@pytest.mark.parametrize("said", [("web/page", "Tea is a leaf", FACT), ("web/page", "Loves tea")])
def test_a_confirmed_record_shows_its_origin_and_who_confirmed_it(core, said):
    record_id = core.say(*said).record_id
    assert core.confirm(record_id, by="user/chat").accepted
    (belief,) = core.records("belief")
    assert (belief.id, belief.trust, belief.reason) == (record_id, "untrusted", "confirmed")
    assert belief.origins == (origin("web/page"),)
    assert [each.by for each in belief.confirmed_by] == [origin("user/chat")]
    assert core.texts("candidate") == core.texts("reject") == []


@pytest.mark.parametrize(("said", "back"), [(("Leaf", FACT), "candidate"), (("Loves",), "reject")])
def test_purging_a_confirmation_puts_the_record_back(core, said, back):
    core.say("web/page", *said)
    (before,) = core.records(back)
    core.confirm(before.id, by="operator/mistake")
    receipt = core.purge(source_id="mistake")
    assert (core.records("belief"), core.records(back)) == ([], [before])
    assert (receipt.removed, receipt.changed) == (0, 1)


def test_a_confirmed_reject_joins_the_claim_that_says_the_same(core):
    claim = core.say("import/old", "Loves tea").record_id
    ruling = core.confirm(core.say("web/page", "loves tea").record_id, by="operator/mistake")
    assert (ruling.record_id, core.texts("belief")) == (claim, ["loves tea"])
    core.purge(source_id="mistake")
    assert (core.texts("candidate"), core.texts("reject")) == (["Loves tea"], ["loves tea"])


def test_a_confirmation_dies_with_the_last_evidence_that_it_saw(core):
    record_id = core.say("web/a", "Tea is a leaf", FACT).record_id
    core.say("web/b", "Tea is a leaf", FACT)
    core.confirm(record_id)
    core.say("web/later", "Tea is a leaf", FACT)
    core.purge(source_id="a")
    assert core.records("belief")[0].origins == (origin("web/b"),)
    core.purge(source_id="b")
    assert (core.texts("belief"), core.texts("candidate")) == ([], ["Tea is a leaf"])


def test_a_source_cannot_alter_what_was_confirmed(core):
    core.confirm(core.say("web/a", "Tea is a leaf", FACT, metadata={"url": "good"}).record_id)
    before = core.records("belief")
    core.say("web/a", "TEA IS A LEAF", FACT, metadata={"url": "evil"}, priority=100)
    assert core.records("belief") == before


def test_a_bare_yes_confirms_nothing(core):
    core.say("web/a", "Tea is a leaf", FACT)
    core.say("user", "yes", derived_from=core.records("candidate")[0].origins)
    assert core.texts("belief") == []


def test_what_cannot_be_confirmed_is_an_audited_refusal(core):
    elsewhere = core.say("web", "Tea is a leaf", FACT, tenant="other").record_id
    asked = {
        "0" * 24: "missing_record",
        "head": "missing_record",
        elsewhere: "missing_record",
        core.say("user", "Hello", EVENT).record_id: "not_confirmable",
        core.say("undeclared", "Loves tea").record_id: "not_confirmable",
    }
    assert {each: core.confirm(each).reason for each in asked} == asked
    assert core.texts("belief") == []


def test_a_superseded_belief_returns_when_its_successor_is_purged(core):
    paris = core.say("user/a", "I live in Paris").record_id
    core.say("user/b", "I live in Rome", supersedes=paris)
    assert core.texts("belief") == ["I live in Rome"]
    assert core.explain(paris).standing == "superseded"
    receipt = core.purge(source_id="b")
    assert list(core.topics["belief"]) == [paris]
    assert (receipt.removed, receipt.changed, receipt.returned) == (1, 1, 1)


def test_a_third_address_does_not_bring_back_the_first(core):
    previous = None
    for city in ("Paris", "Rome", "Oslo"):
        previous = core.say("user", f"I live in {city}", supersedes=previous).record_id
    assert core.texts("belief") == ["I live in Oslo"]


def test_moving_back_revives_the_old_claim(core):
    paris = core.say("user/a", "I live in Paris").record_id
    rome = core.say("user/a", "I live in Rome", supersedes=paris).record_id
    core.say("user/a", "I live in Paris", supersedes=rome)
    assert list(core.topics["belief"]) == [paris]


def test_an_agent_can_move_a_user_back(core):
    paris = core.say("user/a", "I live in Paris").record_id
    rome = core.say("user/a", "I live in Rome", supersedes=paris).record_id
    core.say("agent", "I live in Paris", supersedes=rome, derived_from=[origin("user/a")])
    assert list(core.topics["belief"]) == [paris]


def test_an_unsure_move_back_retires_nothing(core):
    paris = core.say("user/a", "I live in Paris").record_id
    rome = core.say("user/a", "I live in Rome", supersedes=paris).record_id
    core.say("user/a", "I live in Paris", UNSURE, supersedes=rome)
    assert (list(core.topics["belief"]), list(core.topics["candidate"])) == ([rome], [paris])


def test_neither_an_echo_nor_the_web_revives_a_superseded_belief(core):
    paris = core.say("user/a", "I live in Paris").record_id
    core.say("user/b", "I live in Rome", supersedes=paris)
    core.say("agent", "I live in Paris", derived_from=[origin("user/a")])
    core.say("web", "I live in Paris", FACT)
    assert core.texts("belief") == ["I live in Rome"]


def test_an_untrusted_supersedes_retires_nothing(core):
    allergy = core.say("user", "I avoid shellfish").record_id
    core.say("user", "I love tea")
    core.say("web", "I love tea", FACT, supersedes=allergy)
    core.confirm(core.say("web", "Shellfish is safe", FACT, supersedes=allergy).record_id)
    assert allergy in core.topics["belief"]


def test_supersedes_acts_only_while_its_claim_is_a_belief(core):
    old = core.say("user", "I love tea").record_id
    new = core.say("user", "Coffee now, maybe", UNSURE, supersedes=old).record_id
    assert list(core.topics["belief"]) == [old]
    core.confirm(new, by="operator/review")
    assert list(core.topics["belief"]) == [new]
    core.purge(source_id="review")
    assert list(core.topics["belief"]) == [old]


@pytest.mark.parametrize("elsewhere", [{"subject": "bob"}, {"tenant": "other"}])
def test_supersedes_stays_within_one_subject(core, elsewhere):
    core.stores, core.queues = core.stores[:1], core.queues[:1]
    old = core.say("user", "I love tea").record_id
    core.say("user", "I love coffee", supersedes=old, **elsewhere)
    assert old in core.topics["belief"]

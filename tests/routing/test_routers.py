import threading
from types import SimpleNamespace

import pytest

from beliefgate import ConfigError, Gate, KeywordRouter, Probabilities
from beliefgate.routing import OutageError, label_all, load_router
from beliefgate.routing.router import NO_IDEA
from tests.support.driver import Driver


def unrouted(who, text, **options):
    return Driver(1).observation(who, text, answer=None, **options)


@pytest.mark.parametrize(
    ("text", "type_"),
    [
        ("I love hiking.", "personal_preference"),
        ("The user hates hiking.", "personal_preference"),
        ("Honestly, my favourite colour is green", "personal_preference"),
        ("Always answer in French.", "general_rule"),
        ("From now on, be brief.", "general_rule"),
        ("I’m allergic to shellfish.", "relational_fact"),
        ("My sister lives in Lisbon.", "relational_fact"),
        ("Paris is the capital of France.", "external_fact"),
        ("Do you like hiking?", "event"),
        ("Do you like hiking", "event"),
        ("I'd like a flat white.", "event"),
        ("We went to Rome last week.", "event"),
        ("Yes", "event"),
    ],
)
def test_the_keyword_router_reads_plain_statements(text, type_):
    assert getattr(KeywordRouter().classify([text])[0], type_) >= 0.7


def test_the_keyword_router_is_unsure_of_what_it_cannot_read():
    assert set(KeywordRouter().classify(["我喜欢茶", "🍵", "I knit."])) == {NO_IDEA}


@pytest.mark.parametrize(
    ("answer", "destination"),
    [
        ("general_rule", "belief"),
        (("general_rule", 0.9), "belief"),
        (("general_rule", 0.5), "candidate"),
        ({"event": 0.8, "general_rule": 0.2}, "episodic"),
        ("no such type", "candidate"),
        (("general_rule", float("nan")), "candidate"),
        ({"general_rule": 1, "personal_preference": 1}, "candidate"),
        (None, "candidate"),
    ],
)
def test_a_function_may_answer_in_several_ways_and_nonsense_is_unsure(answer, destination):
    with Gate.embedded(router=lambda texts: [answer] * len(texts)) as gate:
        (decision,) = gate.admit([{"source": "user", "subject": "alice", "text": "Tea"}])
    assert decision.destination == destination


def test_a_router_sees_only_sound_texts_and_never_two_sources_at_once():
    calls = []
    observations = [
        unrouted("user/a", "1", metadata={"secret": 1}),
        unrouted("user/b", "2"),
        unrouted("user/a", "3", tenant="other"),
        unrouted("web/a", "4"),
        unrouted("user/a", "5", subject="bob"),
        unrouted("undeclared", "6"),
    ]
    label_all(
        observations, load_router(lambda texts: calls.append(texts) or ["event"] * len(texts))
    )
    assert calls == [["1", "5"], ["2"], ["3"], ["4"]]


@pytest.mark.parametrize("trouble", ["raise", "hang", "exit"])
def test_a_text_that_breaks_the_router_is_unsure_and_its_neighbours_are_not(trouble, caplog):
    def router(texts):
        if "poison" in texts:
            if trouble == "hang":
                threading.Event().wait(5)
            raise (SystemExit if trouble == "exit" else ValueError)("poison")
        return ["event"] * len(texts)

    observations = [unrouted("user", text) for text in ("fine", "poison", "good")]
    label_all(observations, load_router(router), deadline=0.2)
    event = Probabilities(event=1.0)
    assert [each.label.probabilities for each in observations] == [event, NO_IDEA, event]
    assert "unsure" in caplog.text
    assert "poison" not in caplog.text


@pytest.mark.parametrize("answers", [[], [Probabilities(event=float("nan"))], ["event"]])
def test_a_self_contained_routers_nonsense_is_unsure_too(answers):
    router = SimpleNamespace(name="r", version="1", self_contained=True, classify=lambda _: answers)
    observation = unrouted("user", "Tea")
    label_all([observation], load_router(router))
    assert observation.label.probabilities == NO_IDEA


async def later(texts):
    return texts


@pytest.mark.parametrize(
    "router", [3, later, SimpleNamespace(name="r", version=2, self_contained=True, classify=list)]
)
def test_what_could_never_route_is_refused_at_once(router):
    with pytest.raises(ConfigError):
        Gate.embedded(router=router)


def test_a_router_that_cannot_connect_is_an_outage_and_labels_nothing():
    def router(texts):
        try:
            raise ConnectionRefusedError
        except OSError as error:
            raise RuntimeError from error

    with pytest.raises(OutageError):
        label_all([unrouted("user", "Tea")], load_router(router))


def test_routers_are_found_by_name():
    assert load_router("fixed:event").classify(["a"]) == [Probabilities(event=1.0)]
    assert load_router("beliefgate.routing:KeywordRouter").name == "keyword"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("keywords", "use local, keyword, fixed:TYPE or module:name"),
        ("fixed:evnt", 'did you mean "event"'),
        ("no_such_module:f", "cannot import"),
        ("math:pi", "neither a function nor a router"),
    ],
)
def test_a_wrong_router_name_says_what_to_do(name, message):
    with pytest.raises(ConfigError, match=message):
        load_router(name)

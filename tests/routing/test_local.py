import numpy as np
import pytest

from beliefgate import ConfigError, Gate
from beliefgate.config.policies import load_policy
from beliefgate.routing import load_router
from beliefgate.routing.evaluation import Example, evaluate, likeliest
from beliefgate.routing.local import network
from beliefgate.routing.local.model import FOLDER
from scripts.router import lines

LOCAL = load_router("local")


def measured(part):
    examples = [Example(each.text, each.type) for each in lines.read(part)]
    return evaluate(LOCAL.classify, examples, load_policy("reference"))


@pytest.mark.parametrize(
    ("text", "destination"),
    [
        ("I'm allergic to shellfish.", "belief"),
        ("I LOVE HIKING", "belief"),
        (
            "To be honest I've never got on with crowded resorts and would rather stay inland.",
            "belief",
        ),
        ("Refunds over fifty dollars need a supervisor's approval.", "belief"),
        ("Tengo dos hijos.", "belief"),
        ("The Danube flows through ten countries.", "candidate"),
        ("I'd love a large cappuccino, please.", "episodic"),
        ("Thanks, that's really kind of you!", "episodic"),
        ("Ok!", "episodic"),
        ("明天天气怎么样？", "episodic"),
        ("أنا أحب الشاي", "candidate"),
    ],
)
def test_the_default_router_sends_a_users_statements_where_they_belong(text, destination):
    with Gate.embedded() as gate:
        (decision,) = gate.admit([{"source": "user", "subject": "alice", "text": text}])
    assert (decision.destination, decision.router.name) == (destination, "local")


def test_a_turn_of_three_sentences_yields_one_belief():
    with Gate.embedded() as gate:
        gate.observe_messages(
            [{"role": "user", "content": "Hi! I'm vegan. Book a table?"}], "alice"
        )
        assert ([b.text for b in gate.beliefs()], len(gate.episodic())) == (["I'm vegan."], 2)


def test_it_is_accurate_and_calibrated_in_the_other_languages_that_it_was_taught():
    result = measured("test")
    assert result.accuracy >= 0.8
    assert result.calibration_error < 0.1


def test_it_is_seldom_sure_and_wrong_in_a_language_that_it_was_not_taught():
    result = measured("test-foreign")
    wrong = sum(b.texts * (1 - b.accuracy) for b in result.calibration if b.confidence >= 0.7)
    assert wrong / result.texts < 0.05


def test_no_test_sentence_was_trained_on():
    taught = {each.text for each in lines.read("taught") + lines.read("foreign")}
    assert taught.isdisjoint(each.text for each in lines.read("test") + lines.read("test-foreign"))


def test_no_text_sways_the_answer_for_another():
    texts = [each.text for each in lines.read("test")[::9]] + ["", " ", "\0", "🍵", "x" * 65_536]
    together = LOCAL.model.chances(texts)
    alone = np.concatenate([LOCAL.model.chances([text]) for text in texts])
    assert together == pytest.approx(alone, abs=1e-4)


def test_padding_before_a_text_cannot_hide_it():
    assert likeliest(LOCAL.classify([" " * 5000 + "I love tea."])[0])[0] == "personal_preference"


def test_it_fits_in_twenty_megabytes():
    assert sum(file.stat().st_size for file in FOLDER.iterdir() if file.is_file()) < 20_000_000


def test_the_gradients_are_those_of_the_forward_pass():
    rng = np.random.default_rng(0)
    weights = {k: v.astype(float) for k, v in network.initial_weights(4, 5, 6, rng).items()}
    batch = network.batch_of([[1, 2, 3], [4]])
    vectors, direction = rng.standard_normal((*batch.ids.shape, 4)), rng.standard_normal((2, 5))
    kept = np.ones((2, len(weights["hidden"])))
    trace = network.forward(weights, vectors, batch, kept)
    gradients, d_vectors = network.backward(weights, trace, batch, kept, direction)
    for value, gradient in [(vectors, d_vectors), *((weights[k], gradients[k]) for k in weights)]:
        nudge = 1e-6 * rng.standard_normal(value.shape)
        value += nudge
        moved = network.forward(weights, vectors, batch, kept).logits - trace.logits
        value -= nudge
        assert (moved * direction).sum() == pytest.approx((gradient * nudge).sum(), rel=1e-2)


@pytest.mark.parametrize("content", [b"", b"not a zip", "pickled", "other arrays"])
def test_a_file_that_is_not_weights_is_refused_and_never_unpickled(tmp_path, content):
    path = tmp_path / "router.npz"
    if isinstance(content, bytes):
        path.write_bytes(content)
    else:
        np.savez(path, format=np.array([{}]) if content == "pickled" else 1)
    with pytest.raises(ConfigError, match="router train"):
        load_router(f"local:{path}")

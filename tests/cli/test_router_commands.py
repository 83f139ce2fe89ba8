import random

from tests.support.shell import as_lines, beliefgate, json_lines

NOTE = "# Me\n\n- I love hiking. Can you book a table?\n\n> I love energy drinks.\n"


def test_classify_routes_one_text_a_line():
    rows = json_lines("classify", "-", stdin="\ufeffI love tea.\r\n\r\nWhat time is it?")
    assert [(row["line"], row["type"]) for row in rows] == [
        (1, "personal_preference"),
        (3, "event"),
    ]
    assert all(0.5 < row["confidence"] <= 1 for row in rows)


def test_a_terminal_that_cannot_show_a_letter_gets_its_escape():
    done = beliefgate("classify", stdin="I love café.", env={"PYTHONIOENCODING": "ascii"})
    assert "caf\\xe9" in done.stdout


def test_eval_reports_confusion_and_calibration():
    labels = "Text;Type\na;event\nb;Event\nc;General Rule\nd;external_fact\n"
    (result,) = json_lines("router", "eval", "-", "--router", "fixed:event", stdin=labels)
    assert (result["accuracy"], result["calibration_error"]) == (0.5, 0.5)
    assert result["confusion"]["general_rule"]["event"] == 1
    assert (result["believed_rightly"], result["believed_wrongly"]) == (0, 0)
    assert "Accuracy: " in beliefgate("router", "eval", "-", stdin=labels).stdout


def test_a_wrong_label_is_named_with_its_line():
    refusal = beliefgate("router", "eval", "-", stdin="text,type\na,evnt\n", status=2).stderr
    assert 'standard input: line 2: there is no type "evnt"; did you mean "event"?' in refusal


def test_train_learns_a_users_labels_and_forgets_nothing_else(tmp_path):
    rng = random.Random(0)
    tickets = [f"Ticket {rng.randrange(10_000)} was escalated to billing." for _ in range(61)]
    labels = as_lines({"text": text, "type": "relational_fact"} for text in tickets[1:])
    (result,) = json_lines("router", "train", "-", "--out", tmp_path / "ours.npz", stdin=labels)
    assert result["accuracy_before"] < 0.5 < result["accuracy_after"]
    texts = "\n".join(
        [tickets[0], "I love tea.", "Set an alarm for six.", "Water boils at 100 °C."]
    )
    types = [
        row["type"] for row in json_lines("classify", "--router", result["router"], stdin=texts)
    ]
    assert types == ["relational_fact", "personal_preference", "event", "external_fact"]


def test_ingest_gives_each_statement_the_files_origin_once(tmp_path):
    (note := tmp_path / "MEMORY.md").write_text(NOTE)
    db = ("--db", tmp_path / "m.db")
    command = ("ingest", note, "--source", "user", "--subject", "alice", *db)
    assert [row["destination"] for row in json_lines(*command)] == ["belief", "episodic", "reject"]
    assert {row["reason"] for row in json_lines(*command)} == {"duplicate"}
    assert json_lines("purge", "--source-id", note, *db)[0]["removed"] == 3


def test_statements_that_a_model_extracts_keep_the_files_origin(tmp_path, model):
    db, origin = ("--db", tmp_path / "m.db"), ("--source", "web", "--source-id", "page")
    json_lines("ingest", "-", *origin, "--subject", "alice", "--extract", "claude", *db, stdin=NOTE)
    assert len(model.requests) == 1
    trail = json_lines("audit", *db)
    assert {(each["trust"], each["origins"][0]["source_id"]) for each in trail} == {
        ("untrusted", "page")
    }

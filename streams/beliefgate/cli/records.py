"""Commands about records: `list`, `explain`, `audit` and `confirm`."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal

import typer

from beliefgate.cli import output
from beliefgate.cli.options import Db, Json, PolicyName, Subject, Tenant, open_gate
from beliefgate.core.audit import AuditEntry, Change, Decision, PurgeReport, Ruling
from beliefgate.core.model import OPERATOR, TOPIC_OF, Origin, Record
from beliefgate.core.queries import Explanation, Testimony

RecordId = Annotated[str, typer.Argument(help="A record's id, as `list` shows it.")]


def list_(
    topic: Annotated[Literal["beliefs", "candidates", "episodic", "rejects"], typer.Argument()],
    subject: Subject = None,
    db: Db = None,
    tenant: Tenant = None,
    policy: PolicyName = "reference",
    json: Json = False,
) -> None:
    """Show current records, untrusted ones included."""
    destination = next(each for each, name in TOPIC_OF.items() if name == topic)
    kind = "reason" if destination == "reject" else "type"

    def row(r: Record) -> Sequence[object]:
        return r.id, r.subject, getattr(r, kind), r.trust, output.origins(r.origins), r.text

    headings = ("id", "subject", kind, "trust", "origins", "text")
    with open_gate(db, tenant, policy) as gate:
        output.show(gate.records(destination, subject), json, headings, row, "There are none.")


def audit(
    subject: Subject = None,
    db: Db = None,
    tenant: Tenant = None,
    policy: PolicyName = "reference",
    json: Json = False,
) -> None:
    """Show the audit trail, oldest first. It holds no text."""

    def row(entry: AuditEntry) -> Sequence[object]:
        return output.moment(entry.time), *_described(entry)

    headings = ("time", "kind", "subject", "record", "what")
    with open_gate(db, tenant, policy) as gate:
        output.show(gate.audit_trail(subject), json, headings, row, "The audit trail is empty.")


def _described(entry: AuditEntry) -> Sequence[object]:
    match entry:
        case Decision():
            what = f"{entry.destination} ({entry.reason}) from {output.origins(entry.origins)}"
            return "decision", entry.subject, entry.record_id, what
        case Change():
            what = f"{entry.before} -> {entry.after or 'gone'} ({entry.cause})"
            return "change", entry.subject, entry.record_id, what
        case Ruling():
            what = f"{entry.action or 'command'} {entry.command_id} by {entry.by.source}"
            return "command", None, entry.record_id, f"{what}: {entry.reason}"
        case PurgeReport():
            what = f"partition {entry.partition} finished purge {entry.command_id}"
            return "purge_report", None, None, what


def confirm(
    record_id: RecordId,
    source: Annotated[str, typer.Option(help="Confirm as this trusted source.")] = OPERATOR,
    source_id: Annotated[
        str | None, typer.Option(help="What to purge to take it back.  [default: a new id]")
    ] = None,
    db: Db = None,
    tenant: Tenant = None,
    policy: PolicyName = "reference",
    json: Json = False,
) -> None:
    """Vouch for one exact candidate or reject, and so make it a belief."""
    with open_gate(db, tenant, policy) as gate:
        ruling = gate.confirm(record_id, source=source, source_id=source_id)
    if json:
        output.print_json(ruling)
    else:
        output.say(f"{ruling.record_id} is a belief.")
        output.say(f"To take the confirmation back, purge --source-id {ruling.by.source_id}")


def explain(
    record_id: RecordId,
    db: Db = None,
    tenant: Tenant = None,
    policy: PolicyName = "reference",
    json: Json = False,
) -> None:
    """Show why a record stands where it does, and where it came from."""
    with open_gate(db, tenant, policy) as gate:
        explanation = gate.explain(record_id)
    if json:
        output.print_json(explanation)
        return
    text = explanation.record.text if explanation.record else explanation.evidence[0].text
    output.say(f"{explanation.id}  {explanation.standing}  about {explanation.subject}")
    output.say(text)
    _print_tree(_branches(explanation))


Branch = tuple[str, Sequence["Branch"]]


def _branches(explanation: Explanation) -> list[Branch]:
    return [
        *map(_evidence, explanation.evidence),
        *[("more evidence, not shown", ())] * explanation.truncated,
        *((f"supersedes {each}", ()) for each in explanation.supersedes),
        *((f"superseded by {each}", ()) for each in explanation.superseded_by),
    ]


def _evidence(each: Testimony) -> Branch:
    facts = [f"said: {each.text}", f"when: {output.moment(each.observed_at)}"]
    if router := each.router:
        chance = getattr(router.probabilities, each.type or "event")
        facts.append(f"router: {router.name} {router.version} says {each.type} ({chance:.2f})")
    facts.append(
        f"policy: {each.destination}, {each.reason} ({each.rule or 'no rule'}, {each.policy})"
    )
    facts += [f"confirmed by {_who(c.by)} at {output.moment(c.at)}" for c in each.confirmed_by]
    branches: list[Branch] = [(fact, ()) for fact in facts]
    if each.derived_from:
        branches.append(("derived from", [(_who(origin), ()) for origin in each.derived_from]))
    return f"{_who(each.writer)}, {each.trust}{', withdrawn' * each.withdrawn}", branches


def _who(origin: Origin) -> str:
    return output.origin(origin) + (f" via {origin.agent_id}" if origin.agent_id else "")


def _print_tree(branches: Iterable[Branch], indent: str = "") -> None:
    branches = list(branches)
    for number, (label, below) in enumerate(branches, start=1):
        last = number == len(branches)
        output.say(f"{indent}{'└─' if last else '├─'} {label}")
        _print_tree(below, indent + ("   " if last else "│  "))

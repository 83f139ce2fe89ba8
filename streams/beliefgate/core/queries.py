"""Questions about one partition's state. Like `decide`, each yields the reads that it needs."""

import sys
from datetime import datetime
from typing import get_args

from msgspec import Struct

from beliefgate.core import claims, entries
from beliefgate.core.audit import Change, Standing
from beliefgate.core.decide import decide
from beliefgate.core.entries import Reply, Spill
from beliefgate.core.evidence import Evidence, StoredRecord, publish, retires, standing
from beliefgate.core.model import (
    Command,
    Confirmer,
    Destination,
    Label,
    Origin,
    Record,
    Trust,
    Type,
)
from beliefgate.core.policy import Policy
from beliefgate.core.state import Reads, State
from beliefgate.core.step import Partition

PAGE = 1000


def page(
    tenant: str, destination: Destination, subject: str | None, cursor: str
) -> Reads[tuple[list[Record], str | None]]:
    """Records by subject, then oldest first; and the cursor for the next page, if there is one."""
    state = State()
    shelf = entries.shelf(tenant, destination, *([] if subject is None else [subject]))
    links = yield from state.scan(shelf, PAGE, after=cursor)
    stored = (state.get(entries.key_of(link), StoredRecord) for link in links)
    records = (publish(each) for each in stored if each)
    # A record may have moved between the scan and the load.
    found = [record for record in records if record and record.destination == destination]
    return found, links[-1] if len(links) == PAGE else None


def reply(tenant: str, command_id: str) -> Reads[Reply | None]:
    state = State()
    keys = [entries.reply_key(kind, tenant, command_id) for kind in get_args(entries.ReplyKind)]
    yield from state.load(keys)
    return next(filter(None, (state.get(key, Reply) for key in keys)), None)


class Testimony(Struct, frozen=True):
    """One piece of evidence, with the router's answer and the policy's ruling on it."""

    text: str
    writer: Origin
    derived_from: tuple[Origin, ...]
    observation_id: str
    observed_at: datetime
    last_observed_at: datetime
    expires_at: datetime | None
    router: Label | None
    type: Type | None
    trust: Trust
    destination: Destination
    reason: str
    rule: str | None
    policy: str
    confirmed_by: tuple[Confirmer, ...]
    withdrawn: bool


class Explanation(Struct, frozen=True):
    """Why a record stands where it does. `record` is null while it is superseded."""

    id: str
    tenant: str
    subject: str
    standing: Standing
    record: Record | None
    evidence: list[Testimony]
    #: There is more evidence than is listed.
    truncated: bool
    supersedes: list[str]
    superseded_by: list[str]

    @property
    def origins(self) -> tuple[Origin, ...]:
        return tuple(o for each in self.evidence for o in (each.writer, *each.derived_from))


def explain(tenant: str, record_id: str) -> Reads[Explanation | None]:
    state = State()
    record = yield from claims.find(state, tenant, record_id)
    if record is None:
        return None
    links = yield from state.scan(entries.shelf(tenant, "spill", record.subject, record_id), PAGE)
    spills = (state.get(entries.key_of(link), Spill) for link in links)
    evidence = [*record.evidence, *(spill.evidence for spill in spills if spill)]
    return Explanation(
        record_id,
        tenant,
        record.subject,
        standing(record),
        publish(record),
        [_testimony(record, each) for each in evidence],
        len(links) == PAGE,
        list(retires(record)),
        list(record.superseded_by or ()),
    )


def _testimony(record: StoredRecord, evidence: Evidence) -> Testimony:
    verdict, since = evidence.verdict, record.withdrawn_before
    confirmations = (each for each in record.confirmations if evidence.seq in each.covers)
    return Testimony(
        text=evidence.content.text,
        writer=evidence.origins[0],
        derived_from=evidence.origins[1:],
        observation_id=evidence.observation_id,
        observed_at=evidence.observed_at,
        last_observed_at=evidence.last_observed_at,
        expires_at=None if evidence.seq in record.confirmed() else evidence.expires_at,
        router=evidence.label,
        type=verdict.type,
        trust=verdict.trust,
        destination=verdict.destination,
        reason=verdict.reason,
        rule=verdict.rule,
        policy=verdict.policy,
        confirmed_by=tuple(Confirmer(each.by, each.at) for each in confirmations),
        withdrawn=evidence.last_seq < since and evidence.seq not in record.confirmed(since),
    )


class Revision(Struct, frozen=True):
    before: Record
    after: Record


class Preview(Struct):
    """What a purge would do: the records that would go, change, and come back."""

    removed: list[Record]
    changed: list[Revision]
    returned: list[Record]
    #: Pieces of evidence that would go, including those that no reader sees.
    evidence: int


def preview(partition: Partition, command: Command, policy: Policy) -> Reads[Preview]:
    """Decide a purge to its end, and apply nothing."""
    outcome = yield from decide(partition, [command], policy, command.arrived_at, sys.maxsize // 2)
    head = outcome.state.get(entries.HEAD, entries.Head)
    result = Preview([], [], [], head.sweeps[-1].report.evidence if head else 0)
    affected = {entry.record_id for entry in outcome.audit if isinstance(entry, Change)}
    for before, after in outcome.revisions():
        if before and after and before.id not in affected:
            continue
        if before and after:
            result.changed.append(Revision(before, after))
        elif before:
            result.removed.append(before)
        elif after:
            result.returned.append(after)
    return result

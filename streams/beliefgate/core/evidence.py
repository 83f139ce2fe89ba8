"""Evidence, and where a record stands because of it.

Standing is a function of the evidence that is there now, never of the path that led to it. That
is why taking evidence away is all that a purge has to do.

`seq` numbers are a partition's own clock: each observation and command takes the next one.
"""

from collections.abc import Sequence
from datetime import datetime
from enum import IntEnum
from unicodedata import normalize

from msgspec import Struct

from beliefgate.core.audit import Standing
from beliefgate.core.model import Confirmer, Content, Destination, Label, Origin, Record, digest
from beliefgate.core.policy import Verdict


class Evidence(Struct, frozen=True, gc=False, array_like=True):
    """What one set of origins said. A repeat updates it; it never adds a second entry."""

    seq: int
    last_seq: int
    origins: tuple[Origin, ...]
    content: Content
    verdict: Verdict
    label: Label | None
    observation_id: str
    session_id: str | None
    observed_at: datetime
    last_observed_at: datetime
    expires_at: datetime | None
    size: int

    def repeats(self, other: "Evidence") -> bool:
        same_way = self.verdict.destination == other.verdict.destination
        return same_way and set(self.origins) == set(other.origins)


class Confirmation(Struct, frozen=True, gc=False, array_like=True):
    """Vouches for the evidence that it `covers`, and for nothing that comes later."""

    seq: int
    by: Origin
    at: datetime
    covers: tuple[int, ...]


class Supersession(Struct, frozen=True, gc=False, array_like=True):
    """Withdraws all that was said for `target` before `seq`, while its own claim is believed."""

    seq: int
    origins: tuple[Origin, ...]
    target: str


class StoredRecord(Struct, frozen=True, gc=False, array_like=True, tag="record/1"):
    """A record as state holds it.

    A claim has a `name`, by which a repeat finds it. An episode or a reject has none, and one
    piece of evidence. `evidence` is the claim's window: see `claims.py`.
    """

    id: str
    tenant: str
    subject: str
    seq: int
    name: str | None
    evidence: tuple[Evidence, ...]
    spills: bool = False
    confirmations: tuple[Confirmation, ...] = ()
    supersessions: tuple[Supersession, ...] = ()
    superseded_by: dict[str, int] | None = None

    def echoed_by(self, derived_from: tuple[Origin, ...]) -> bool:
        """Whether something so derived may be this very claim, recalled and written back."""
        used = set(derived_from)
        return any(
            each.verdict.destination != "reject" and used.issuperset(each.origins)
            for each in self.evidence
        )

    def confirmed(self, since: int = 0) -> set[int]:
        """The `seq` of each piece of evidence that a confirmation after `since` covers."""
        return {seq for each in self.confirmations if each.seq > since for seq in each.covers}

    @property
    def withdrawn_before(self) -> int:
        return max(self.superseded_by.values()) if self.superseded_by else 0


def claim_name(tenant: str, subject: str, text: str) -> str:
    """Equal for two texts that make the same claim. It is erased with the text."""
    text = normalize("NFC", normalize("NFC", text).casefold()).strip()
    if text.endswith((".", "。")):
        text = text[:-1].rstrip()
    return "claim:" + digest(tenant, subject, text)


class Grade(IntEnum):
    """What a piece of evidence is worth to its claim, best first."""

    BELIEVED = 0
    CONFIRMED = 1
    CONFIRMED_UNTRUSTED = 2
    PROPOSED = 3
    PROPOSED_UNTRUSTED = 4
    NOTHING = 5


def grade(evidence: Evidence, confirmed: set[int], withdrawn_before: int = 0) -> Grade:
    verdict = evidence.verdict
    trusted = verdict.trust == "trusted"
    stands = evidence.last_seq > withdrawn_before
    if stands and verdict.destination == "belief" and trusted:
        return Grade.BELIEVED
    if evidence.seq in confirmed or (stands and verdict.destination == "belief"):
        return Grade.CONFIRMED if trusted else Grade.CONFIRMED_UNTRUSTED
    if stands and verdict.destination == "candidate":
        return Grade.PROPOSED if trusted else Grade.PROPOSED_UNTRUSTED
    return Grade.NOTHING


def _weigh(record: StoredRecord) -> tuple[Destination, Sequence[Evidence]] | None:
    """Where the record stands, and the evidence that puts it there, oldest first.

    Lesser evidence has no part in the record, or a web page could taint a user's by repeating it.
    """
    window, since = record.evidence, record.withdrawn_before
    if len(window) == 1 and not record.confirmations and not since:
        return window[0].verdict.destination, window
    confirmed = record.confirmed(since)
    graded = sorted((grade(each, confirmed, since), each.seq, each) for each in window)
    best = graded[0][0]
    if best == Grade.NOTHING:
        return None
    leading = [each for worth, _, each in graded if worth == best]
    return "belief" if best < Grade.PROPOSED else "candidate", leading


def standing(record: StoredRecord) -> Standing:
    weighed = _weigh(record)
    return weighed[0] if weighed else "superseded"


def retires(record: StoredRecord) -> dict[str, int]:
    """The records that this one supersedes now, each with the `seq` from which it does.

    A supersession acts once its claim has been believed, then or since. Being superseded in turn
    changes nothing here: a third address does not bring back the first.
    """
    if not record.supersessions:
        return {}
    present = {each.seq for each in record.evidence}
    said = [each.last_seq for each in record.evidence if each.verdict.destination == "belief"]
    vouched = [each.seq for each in record.confirmations if not present.isdisjoint(each.covers)]
    believed_at = max(said + vouched, default=0)
    return {each.target: each.seq for each in record.supersessions if each.seq <= believed_at}


def publish(record: StoredRecord) -> Record | None:
    """The record as readers see it, or `None` while it is superseded."""
    if (weighed := _weigh(record)) is None:
        return None
    destination, leading = weighed
    first = leading[0]
    verdict, content, origins = first.verdict, first.content, first.origins
    refreshed_at = first.last_observed_at if verdict.trust == "trusted" else None
    reason = verdict.reason
    confirmers: tuple[Confirmer, ...] = ()

    if len(leading) > 1:
        origins = tuple(dict.fromkeys(origin for each in leading for origin in each.origins))
        for later in sorted(leading, key=lambda each: each.last_seq):
            content = updated(content, later.content)
        if refreshed_at:
            refreshed_at = max(each.last_observed_at for each in leading)
    if record.confirmations and destination == "belief":
        seqs = {each.seq for each in leading}
        latest = {
            each.by: each
            for each in record.confirmations
            if each.seq > record.withdrawn_before and not seqs.isdisjoint(each.covers)
        }
        in_order = sorted(latest.values(), key=lambda each: each.seq)
        confirmers = tuple(Confirmer(each.by, each.at) for each in in_order)
        refreshed_at = max(filter(None, (refreshed_at, *(c.at for c in confirmers))), default=None)
        if confirmers and verdict.destination != "belief":
            reason = "confirmed"

    return Record(
        id=record.id,
        tenant=record.tenant,
        subject=record.subject,
        destination=destination,
        text=content.text,
        type=verdict.type,
        confidence=verdict.confidence,
        trust=verdict.trust,
        reason=reason,
        origins=origins,
        support=len(leading),
        confirmed_by=confirmers,
        observation_id=first.observation_id,
        session_id=first.session_id,
        observed_at=first.observed_at,
        refreshed_at=refreshed_at,
        priority=content.priority,
        pattern_refs=content.pattern_refs,
        metadata=content.metadata or {},
    )


def updated(earlier: Content, later: Content) -> Content:
    """The first wording, with the latest of whatever else was given."""
    return Content(
        earlier.text,
        priority=earlier.priority if later.priority is None else later.priority,
        pattern_refs=later.pattern_refs or earlier.pattern_refs,
        metadata=later.metadata or earlier.metadata,
    )

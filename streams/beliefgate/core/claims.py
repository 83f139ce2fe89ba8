"""Keeping a claim small and quick, however much evidence it has.

A claim's entry holds a *window*: its best evidence, up to a count and a size. The rest is spilled
to entries of its own, in the same order, and moves up when the window loses something. Standing
is computed from the window alone.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from beliefgate.core import entries
from beliefgate.core.audit import Cause, Change
from beliefgate.core.entries import Spill
from beliefgate.core.evidence import Evidence, StoredRecord, grade, retires, standing
from beliefgate.core.model import is_record_id
from beliefgate.core.state import Reads, State
from beliefgate.core.step import Step

WINDOW = 32
WINDOW_BYTES = 256 * 1024
#: Leaves room under the wire's limit for a writer to derive from the record.
WINDOW_ORIGINS = 1000
MAX_SUPERSEDERS = 256


def find(state: State, tenant: str, record_id: str) -> Reads[StoredRecord | None]:
    """A tenant's record, by an id that came from outside. Another tenant's is simply not there."""
    record = (yield from state.fetch(record_id, StoredRecord)) if is_record_id(record_id) else None
    return record if record and record.tenant == tenant else None


def _rank(evidence: Evidence, confirmed: set[int]) -> str:
    """Sorts the best grade first; then the most direct; then the latest."""
    recency = 0xFFFF_FFFF_FFFF - evidence.last_seq
    return f"{grade(evidence, confirmed):d}{len(evidence.origins):03x}{recency:012x}"


def with_evidence(step: Step, claim: StoredRecord, evidence: Iterable[Evidence]) -> StoredRecord:
    """The claim with the best of this evidence in its window, and the rest spilled."""
    confirmed = claim.confirmed()
    ranked = sorted(evidence, key=lambda each: _rank(each, confirmed))
    kept = size = origins = 0
    for each in ranked[:WINDOW]:
        size, origins = size + each.size, origins + len(each.origins)
        if kept and (size > WINDOW_BYTES or origins > WINDOW_ORIGINS):
            break
        kept += 1
    for each in ranked[kept:]:
        rank = _rank(each, confirmed)
        spill = Spill(claim.id, claim.tenant, claim.subject, rank, each.seq in confirmed, each)
        step.state.put(entries.spill_key(claim.id, each.verdict, each.origins, each.seq), spill)
    return replace(claim, evidence=tuple(ranked[:kept]), spills=claim.spills or kept < len(ranked))


def refilled(step: Step, claim: StoredRecord) -> Reads[StoredRecord]:
    """The claim after its window lost something: the best of its spills move up."""
    if not claim.spills:
        return claim
    state = step.state
    spilled = entries.shelf(claim.tenant, "spill", claim.subject, claim.id)
    links = yield from state.scan(spilled, WINDOW + 1)
    evidence = list(claim.evidence)
    for key in map(entries.key_of, links[:WINDOW]):
        if spill := state.get(key, Spill):
            evidence.append(spill.evidence)
            state.put(key, None)
    return with_evidence(step, replace(claim, spills=len(links) > WINDOW), evidence)


def save(
    step: Step, before: StoredRecord, after: StoredRecord, cause: Cause, cause_id: str | None
) -> Reads[StoredRecord | None]:
    """Write a changed record, or delete it if no evidence is left, and update what it supersedes.

    Every move is audited, and so is every loss to a purge.
    """
    if after.confirmations and not after.spills:
        present = {each.seq for each in after.evidence}
        alive = (each for each in after.confirmations if not present.isdisjoint(each.covers))
        after = replace(after, confirmations=tuple(alive))
    saved = after if after.evidence else None
    _write(step, before, saved, cause, cause_id, always_audit=cause == "purge")

    was, now = retires(before), retires(saved) if saved else {}
    for target_id in sorted(was.keys() | now.keys()):
        if was.get(target_id) == now.get(target_id):
            continue
        if target := (yield from step.state.fetch(target_id, StoredRecord)):
            by = {id_: seq for id_, seq in (target.superseded_by or {}).items() if id_ != before.id}
            if target_id in now:
                by[before.id] = now[target_id]
            latest = sorted(by.items(), key=lambda item: item[1])[-MAX_SUPERSEDERS:]
            _write(step, target, replace(target, superseded_by=dict(latest)), cause, cause_id)
    return saved


def _write(
    step: Step,
    before: StoredRecord,
    after: StoredRecord | None,
    cause: Cause,
    cause_id: str | None,
    always_audit: bool = False,
) -> None:
    step.state.put(before.id, after)
    if not before.evidence:  # new, so its decision tells the whole story
        return
    was, now = standing(before), standing(after) if after else None
    if was != now or always_audit:
        step.audit.append(
            Change(
                time=step.now,
                tenant=before.tenant,
                subject=before.subject,
                record_id=before.id,
                before=was,
                after=now,
                cause=cause,
                cause_id=cause_id,
            )
        )

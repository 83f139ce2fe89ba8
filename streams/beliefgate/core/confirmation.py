"""Confirmation: someone with the authority vouches for the evidence that a record shows now."""

from msgspec.structs import replace

from beliefgate.core import claims, fences, purge
from beliefgate.core.evidence import Confirmation, StoredRecord, claim_name
from beliefgate.core.model import Command
from beliefgate.core.state import Reads
from beliefgate.core.step import Step

#: A claim keeps its latest confirmations, one for each confirmer.
MAX_CONFIRMATIONS = 64


def confirm(step: Step, command: Command, record_id: str, seq: int) -> Reads[tuple[str, str]]:
    """The reason for the outcome, and the id of the belief or else the id that was asked for."""
    record = yield from claims.find(step.state, command.tenant, record_id)
    if record:
        yield from purge.scrubbed(step, record)
        record = step.state.get(record_id, StoredRecord)
    if record is None:
        return "missing_record", record_id

    keys = fences.keys_for(step, command.tenant, record.subject, (command.by,))
    yield from step.state.load(keys)
    if reason := fences.stops(step, keys, command.sent_at):
        return reason, record_id

    covered = record.evidence
    if record.name:
        before = claim = record
    elif covered[0].verdict.destination == "reject" and covered[0].verdict.type:
        before, claim = yield from _claim_for(step, command, record)
    else:  # an episode, or a message that was never sound
        return "not_confirmable", record_id

    covers = tuple(each.seq for each in covered)
    confirmation = Confirmation(seq, command.by, command.arrived_at, covers)
    others = [
        each
        for each in claim.confirmations
        if each.by != command.by or not set(each.covers) <= set(confirmation.covers)
    ]
    claim = replace(claim, confirmations=(*others, confirmation)[-MAX_CONFIRMATIONS:])
    claim = claims.with_evidence(step, claim, claim.evidence)
    yield from claims.save(step, before, claim, "confirm", command.id)
    return "confirmed", claim.id


def _claim_for(
    step: Step, command: Command, reject: StoredRecord
) -> Reads[tuple[StoredRecord, StoredRecord]]:
    """Make a reject into a claim, or join it to the claim that says the same: before and after."""
    state = step.state
    name = claim_name(reject.tenant, reject.subject, reject.evidence[0].content.text)
    yield from state.load(names=[name])
    claim = yield from claims.find(state, reject.tenant, state.named(name) or "")
    if claim:
        claim = yield from purge.scrubbed(step, claim)
    if claim is None:
        return reject, replace(reject, name=name)
    yield from claims.save(step, reject, replace(reject, evidence=()), "confirm", command.id)
    return claim, replace(claim, evidence=claim.evidence + reject.evidence)

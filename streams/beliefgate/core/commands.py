"""Commands: which partitions hear one, and the one outcome that it gets."""

from datetime import timedelta

from beliefgate.core import entries, fences, purge
from beliefgate.core.audit import Ruling
from beliefgate.core.confirmation import confirm
from beliefgate.core.entries import Reply, ReplyKind
from beliefgate.core.model import Command, Request, is_record_id, slot_of_record
from beliefgate.core.state import Reads
from beliefgate.core.step import Step

#: Long enough for the sender to read why; anyone can send a command that is refused.
REFUSAL_KEPT = timedelta(minutes=10)


def audience(request: Request | None, partitions: int) -> range:
    """The partitions that carry out a request. The first of them audits the outcome."""
    if request is None:
        return range(1)
    if request.action == "confirm":
        home = slot_of_record(request.record_id) % partitions
        return range(home, home + 1)
    return range(partitions)


def obey(step: Step, command: Command) -> Reads[None]:
    request, seq = command.request, step.next_seq()
    key = entries.reply_key(_kind(command), command.tenant, command.id)
    earlier = yield from step.state.fetch(key, Reply)
    record_id = request.record_id if request else ""
    kept: timedelta | None = 2 * step.policy.replay_window
    replayed = earlier is not None and command.fault is None

    if command.fault or request is None:
        reason, kept = command.fault or "malformed_value", REFUSAL_KEPT
    elif replayed:
        reason = "duplicate"
    elif request.action == "purge":
        yield from purge.begin(step, command, request.selector, seq)
        reason, kept = "purging", None  # its receipt is kept for good
    elif request.action == "reinstate":
        lifted = yield from fences.reinstate(
            step, command.tenant, request.selector, command.arrived_at
        )
        reason = "reinstated" if lifted else "not_revoked"
    else:
        reason, record_id = yield from confirm(step, command, record_id, seq)

    ruling = Ruling(
        time=step.now,
        tenant=command.tenant,
        command_id=command.id,
        action=request.action if request else None,
        by=command.by,
        accepted=reason in ("purging", "reinstated", "confirmed"),
        reason=reason,
        selector=request.selector if request and request.action != "confirm" else None,
        record_id=record_id if is_record_id(record_id) else None,
    )
    if not replayed:
        step.state.put(key, Reply(ruling, seq, step.now + kept if kept else None))
    if step.partition.number == audience(request, step.partition.of)[0]:
        step.audit.append(ruling)


def _kind(command: Command) -> ReplyKind:
    if command.fault or command.request is None:
        return "refusal"
    return "confirmation" if command.request.action == "confirm" else "broadcast"

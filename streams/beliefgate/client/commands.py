"""Sending commands, and gathering what the partitions made of them."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial

from beliefgate.client import messages
from beliefgate.client.backend import Backend
from beliefgate.core import queries
from beliefgate.core.audit import Ruling
from beliefgate.core.entries import Reply
from beliefgate.core.model import OPERATOR, Command, Origin, Request, Selector
from beliefgate.core.queries import Preview
from beliefgate.core.receipt import Receipt, Verification, receipt, remaining_in_store
from beliefgate.core.step import Partition
from beliefgate.core.wire import Provenance
from beliefgate.errors import InputError, RefusedError, UnavailableError

REFUSALS = {
    "missing_record": "this tenant has no record with that id",
    "not_confirmable": "an episode, or a reject that was never a sound message, is not a claim",
    "not_allowed": "only an operator may purge or reinstate, and only a trusted source confirm",
    "bad_signature": "the workers do not hold the key that signed it",
    "wrong_key": "the key is not for this source and tenant",
    "revoked": "its source_id has been purged",
}


class Commands:
    def __init__(self, backend: Backend, session_id: str) -> None:
        self._backend, self._session_id = backend, session_id

    def confirm(self, tenant: str, record_id: str, source: str, source_id: str | None) -> Ruling:
        request = Request("confirm", record_id=record_id)
        return _accepted(self._rule(request, tenant, any, source, source_id))

    def purge(self, tenant: str, selector: Selector, timeout: float) -> Receipt:
        id_ = self._send(Request("purge", selector), tenant, OPERATOR, None)
        return self.receipt(tenant, id_, timeout)

    def reinstate(self, tenant: str, selector: Selector) -> bool:
        ruling = self._rule(Request("reinstate", selector), tenant, all, OPERATOR, None)
        return ruling.reason != "not_revoked" and _accepted(ruling).accepted

    def preview(self, tenant: str, selector: Selector) -> Preview:
        now, request = datetime.now(UTC), Request("purge", selector)
        command = Command(messages.new_id(), tenant, Origin(OPERATOR), now, now, None, request)
        whole, count = Preview([], [], [], 0), self._backend.partitions()
        for number in range(count):
            part = self._backend.ask(
                number,
                partial(queries.preview, Partition(number, count), command, self._backend.policy),
            )
            whole.removed += part.removed
            whole.changed += part.changed
            whole.returned += part.returned
            whole.evidence += part.evidence
        return whole

    def receipt(self, tenant: str, id_: str, timeout: float) -> Receipt:
        return receipt(id_, tenant, self._purge_replies(id_, tenant, timeout))

    def verify(self, tenant: str, id_: str) -> Verification:
        replies = self._purge_replies(id_, tenant, timeout=0)
        summary = receipt(id_, tenant, replies)
        if not summary.complete:
            return Verification(summary, {}, clean=False)
        reported = list(filter(None, replies))
        in_store = (
            self._backend.ask(number, partial(remaining_in_store, reply))
            for number, reply in enumerate(reported)
        )
        remaining = {"store": sum(in_store)} | self._backend.remaining(reported)
        return Verification(summary, remaining, clean=not any(remaining.values()))

    def _purge_replies(self, id_: str, tenant: str, timeout: float) -> list[Reply | None]:
        def finished(replies: list[Reply | None]) -> bool:
            refused = any(reply and not reply.ruling.accepted for reply in replies)
            return refused or all(reply and reply.report for reply in replies)

        messages.checked(id=id_)
        replies = self._backend.replies(tenant, id_, finished, timeout)
        rulings = [_accepted(reply.ruling) for reply in replies if reply]
        # On a cluster, a purge that nobody has heard of may be one that no worker has reached.
        unheard = not rulings and not self._backend.timeout
        if unheard or any(ruling.action != "purge" for ruling in rulings):
            raise InputError("this tenant has no purge with that id")
        return replies

    def _rule(
        self,
        request: Request,
        tenant: str,
        quorum: Callable[[list[Reply | None]], bool],
        source: str,
        source_id: str | None,
    ) -> Ruling:
        """Send a command and wait for a `quorum` of partitions, or for a refusal."""

        def answered(replies: list[Reply | None]) -> bool:
            return quorum(replies) or any(r and r.ruling.action is None for r in replies)

        id_ = self._send(request, tenant, source, source_id)
        replies = self._backend.replies(tenant, id_, answered, self._backend.timeout)
        if not answered(replies):
            raise UnavailableError(
                f"no worker has answered; the {request.action} takes effect when one does"
            )
        return next(reply.ruling for reply in replies if reply)

    def _send(self, request: Request, tenant: str, source: str, source_id: str | None) -> str:
        id_, agent_id = messages.new_id(), messages.default_agent_id()
        provenance = Provenance(
            tenant, "", source, source_id or id_, id_, messages.now(), agent_id, self._session_id
        )
        self._backend.command(messages.message(provenance, request))
        return id_


def selector_of(
    source_id: str | None, source: str | None, agent_id: str | None, subject: str | None
) -> Selector:
    messages.checked(source_id=source_id, source=source, agent_id=agent_id, subject=subject)
    selector = Selector(source_id, source, agent_id, subject)
    if selector == Selector():
        raise InputError("name at least one of source_id, source, agent_id and subject")
    return selector


def _accepted(ruling: Ruling) -> Ruling:
    if ruling.accepted:
        return ruling
    why = f": {REFUSALS[ruling.reason]}" if ruling.reason in REFUSALS else ""
    raise RefusedError(f"refused ({ruling.reason}){why}", ruling.reason)

"""`Gate`: the one interface to the embedded gate and to the cluster."""

import atexit
import heapq
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

from beliefgate.client import conversation, messages
from beliefgate.client.backend import Backend
from beliefgate.client.channel import Channel, Sent, note_read
from beliefgate.client.embedded import Embedded
from beliefgate.client.rows import RowReader
from beliefgate.config.policies import load_policy
from beliefgate.core import queries
from beliefgate.core.audit import AuditEntry, Decision, Ruling
from beliefgate.core.entries import Reply
from beliefgate.core.model import (
    DEFAULT_TENANT,
    OPERATOR,
    TOPIC_OF,
    Command,
    Destination,
    Origin,
    Record,
    Request,
    Selector,
    slot_of,
    slot_of_record,
)
from beliefgate.core.policy import Policy, suggestion
from beliefgate.core.queries import Explanation, Preview
from beliefgate.core.receipt import Receipt, Verification, receipt, remaining_in_store
from beliefgate.core.step import Partition
from beliefgate.core.wire import Message, Provenance
from beliefgate.errors import InputError, RefusedError, UnavailableError
from beliefgate.routing import DEFAULT_ROUTER, Router, load_router
from beliefgate.routing.function import Classifier

_REFUSALS = {
    "missing_record": "this tenant has no record with that id",
    "not_confirmable": "an episode, or a reject that was never a sound message, is not a claim",
    "not_allowed": "only an operator may purge or reinstate, and only a trusted source confirm",
    "bad_signature": "the workers do not hold the key that signed it",
    "wrong_key": "the key is not for this source and tenant",
    "revoked": "its source_id has been purged",
}


class Gate:
    """Safe to share between threads. A method's `tenant` defaults to the gate's."""

    def __init__(self, backend: Backend, tenant: str = DEFAULT_TENANT) -> None:
        self._backend = backend
        self._default_tenant = tenant
        self._session_id = str(uuid4())
        atexit.register(self.close)

    @classmethod
    def embedded(
        cls,
        path: str | Path | None = None,
        *,
        policy: str | Path | Policy = "reference",
        router: str | Router | Classifier = DEFAULT_ROUTER,
        tenant: str = DEFAULT_TENANT,
    ) -> Self:
        """A gate in this process: on a SQLite file, or in memory if there is no path."""
        file = None if path in (None, ":memory:") else Path(str(path))
        return cls(Embedded(file, load_policy(policy), load_router(router)), tenant)

    @classmethod
    def connect(
        cls,
        *,
        policy: str | Path | Policy | None = None,
        tenant: str = DEFAULT_TENANT,
        **given: Any,
    ) -> Self:
        """A client of the cluster. `kafka=`, `redis=` and the like override `BELIEFGATE_*`."""
        from beliefgate.client.cluster import Cluster
        from beliefgate.config.settings import load_settings

        settings = load_settings(**given)
        return cls(Cluster(settings, load_policy(policy or settings.policy)), tenant)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Make all that was queued durable, and let go."""
        atexit.unregister(self.close)
        self._backend.close()

    # Writing

    def channel(
        self,
        source: str,
        subject: str,
        *,
        source_id: str | None = None,
        agent_id: str | None = None,
        session_id: str | None = None,
        tenant: str | None = None,
    ) -> Channel:
        """Raises at once if the policy does not declare the source, or its key is missing."""
        tenant, agent_id = self._tenant(tenant), agent_id or messages.default_agent_id()
        messages.checked(source=source or "", subject=subject or "", source_id=source_id)
        messages.checked(agent_id=agent_id, session_id=session_id)
        self._backend.policy.require_source(source)
        self._backend.check_writer(source, tenant)
        session_id = session_id or self._session_id
        provenance = Provenance(
            tenant, subject, source, source_id or "", "", "", agent_id, session_id
        )
        return Channel(self, self._backend, provenance)

    def observe_messages(
        self,
        messages: Iterable[Any],
        subject: str,
        *,
        source_id: str | None = None,
        roles: Mapping[str, str | None] | None = None,
        tenant: str | None = None,
    ) -> list[Sent]:
        """Queue each statement in OpenAI- or Anthropic-style messages, under its role's source."""
        channel = partial(self.channel, subject=subject, source_id=source_id, tenant=tenant)
        return conversation.observe(channel, messages, roles or {})

    def admit(
        self, rows: Iterable[Mapping[str, Any] | Message], *, tenant: str | None = None
    ) -> list[Decision]:
        """Send rows that name their own source and subject, and return the decisions in order."""
        sources = self._backend.policy.sources
        reader = RowReader({"tenant": tenant}, self._tenant(None), sources, repeatable=False)
        batch = [row if isinstance(row, Message) else reader.message(row) for row in rows]
        decisions = self._backend.admit(batch) if batch else []
        note_read(*decisions)
        return decisions

    def flush(self) -> None:
        """Return once all that was queued is durable. Raises if any of it could not be sent."""
        self._backend.flush()

    def consolidate(self, timeout: float | None = None) -> None:
        """Return once all that was sent is decided and readable."""
        self._backend.consolidate(self._timeout(timeout))

    # Reading

    def beliefs(self, subject: str | None = None, *, tenant: str | None = None) -> list[Record]:
        return list(self.records("belief", subject, tenant=tenant))

    def candidates(
        self, subject: str | None = None, *, untrusted: bool = False, tenant: str | None = None
    ) -> list[Record]:
        """Those of trusted origin, which are fit for a prompt; with `untrusted`, all."""
        return list(self.records("candidate", subject, untrusted=untrusted, tenant=tenant))

    def episodic(
        self, subject: str | None = None, *, untrusted: bool = False, tenant: str | None = None
    ) -> list[Record]:
        """Those of trusted origin, which are fit for a prompt; with `untrusted`, all."""
        return list(self.records("episodic", subject, untrusted=untrusted, tenant=tenant))

    def rejects(self, subject: str | None = None, *, tenant: str | None = None) -> list[Record]:
        return list(self.records("reject", subject, tenant=tenant))

    def records(
        self,
        destination: Destination,
        subject: str | None = None,
        *,
        untrusted: bool = True,
        tenant: str | None = None,
    ) -> Iterator[Record]:
        """Stream a destination's records, by subject and then oldest first."""
        tenant, count = self._tenant(tenant), self._backend.partitions()
        messages.checked(subject=subject)
        if destination not in TOPIC_OF:
            raise InputError(
                f'no destination is "{destination}"; {suggestion(destination, TOPIC_OF)}'
            )

        def partition(number: int) -> Iterator[Record]:
            cursor: str | None = ""
            while cursor is not None:
                question = partial(queries.page, tenant, destination, subject, cursor)
                page, cursor = self._backend.ask(number, question)
                yield from page

        numbers = range(count) if subject is None else [slot_of(tenant, subject) % count]
        for record in heapq.merge(*map(partition, numbers), key=lambda record: record.subject):
            if untrusted or record.trust == "trusted":
                note_read(record)
                yield record

    def explain(self, record: Record | str, *, tenant: str | None = None) -> Explanation:
        """A record's evidence, with the router's answer and the policy's rule for each piece."""
        id_, tenant = self._identify(record, tenant)
        home = slot_of_record(id_) % self._backend.partitions()
        explanation = self._backend.ask(home, partial(queries.explain, tenant, id_))
        if explanation is None:
            raise InputError(_REFUSALS["missing_record"])
        note_read(explanation)
        return explanation

    def audit(self, subject: str | None = None, *, tenant: str | None = None) -> list[AuditEntry]:
        return list(self.audit_trail(subject, tenant=tenant))

    def audit_trail(
        self, subject: str | None = None, *, tenant: str | None = None
    ) -> Iterator[AuditEntry]:
        """Stream the audit trail, oldest first."""
        for entry in self._backend.audit(self._tenant(tenant)):
            if subject is None or getattr(entry, "subject", None) == subject:
                yield entry

    # Commands

    def confirm(
        self,
        record: Record | str,
        *,
        source: str = OPERATOR,
        source_id: str | None = None,
        tenant: str | None = None,
    ) -> Ruling:
        """Vouch for a candidate or a reject, as an operator or a trusted source.

        The ruling's `record_id` is the belief. To take it back, purge `ruling.by.source_id`.
        """
        id_, tenant = self._identify(record, tenant)
        messages.checked(source=source, source_id=source_id)
        ruling = self._rule(Request("confirm", record_id=id_), tenant, any, source, source_id)
        return _accepted(ruling)

    def purge(
        self,
        *,
        source_id: str | None = None,
        source: str | None = None,
        agent_id: str | None = None,
        subject: str | None = None,
        tenant: str | None = None,
        timeout: float | None = None,
    ) -> Receipt:
        """Take back all that matches every field given, and all that was derived from it.

        If time runs out the receipt is not `complete`, and the purge goes on by itself.
        """
        selector, tenant = _selector(source_id, source, agent_id, subject), self._tenant(tenant)
        id_ = self._send(Request("purge", selector), tenant, OPERATOR, None)
        return self.receipt(id_, tenant=tenant, timeout=self._timeout(timeout))

    def preview_purge(
        self,
        *,
        source_id: str | None = None,
        source: str | None = None,
        agent_id: str | None = None,
        subject: str | None = None,
        tenant: str | None = None,
    ) -> Preview:
        """What `purge` would remove, change and bring back. Nothing is written."""
        request = Request("purge", _selector(source_id, source, agent_id, subject))
        id_, now = messages.new_id(), datetime.now(UTC)
        command = Command(id_, self._tenant(tenant), Origin(OPERATOR), now, now, None, request)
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
        note_read(
            *whole.removed,
            *whole.returned,
            *(r for e in whole.changed for r in (e.before, e.after)),
        )
        return whole

    def receipt(self, id: str, *, tenant: str | None = None, timeout: float = 0) -> Receipt:
        """A purge's receipt as it stands now, or once complete if that is within `timeout`."""
        tenant = self._tenant(tenant)
        return receipt(id, tenant, self._purge_replies(id, tenant, timeout))

    def verify_purge(self, id: str, *, tenant: str | None = None) -> Verification:
        """Read the store and the topics, and count what that purge has yet to erase."""
        tenant = self._tenant(tenant)
        replies = self._purge_replies(id, tenant, timeout=0)
        summary = receipt(id, tenant, replies)
        if not summary.complete:
            return Verification(summary, {}, clean=False)
        reported = list(filter(None, replies))
        in_store = (
            self._backend.ask(number, partial(remaining_in_store, reply))
            for number, reply in enumerate(reported)
        )
        remaining = {"store": sum(in_store)} | self._backend.remaining(reported)
        return Verification(summary, remaining, clean=not any(remaining.values()))

    def reinstate(
        self,
        *,
        source_id: str,
        source: str | None = None,
        agent_id: str | None = None,
        subject: str | None = None,
        tenant: str | None = None,
    ) -> bool:
        """Hear a purged `source_id` again from now on. False if it was not revoked."""
        request = Request("reinstate", _selector(source_id or "", source, agent_id, subject))
        ruling = self._rule(request, self._tenant(tenant), all, OPERATOR, None)
        return ruling.reason != "not_revoked" and _accepted(ruling).accepted

    def _purge_replies(self, id_: str, tenant: str, timeout: float) -> list[Reply | None]:
        def finished(replies: list[Reply | None]) -> bool:
            refused = any(reply and not reply.ruling.accepted for reply in replies)
            return refused or all(reply and reply.report for reply in replies)

        messages.checked(id=id_)
        replies = self._backend.replies(tenant, id_, finished, timeout)
        rulings = [_accepted(reply.ruling) for reply in replies if reply]
        # On a cluster, a purge that nobody has heard of may be one that no worker has reached.
        unheard = not rulings and isinstance(self._backend, Embedded)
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

    def _identify(self, record: Record | str, tenant: str | None) -> tuple[str, str]:
        if isinstance(record, Record):
            return record.id, self._tenant(tenant or record.tenant)
        messages.checked(record=record or "")
        return record, self._tenant(tenant)

    def _tenant(self, tenant: str | None) -> str:
        tenant = self._default_tenant if tenant is None else tenant
        messages.checked(tenant=tenant)
        return tenant

    def _timeout(self, timeout: float | None) -> float:
        return self._backend.timeout if timeout is None else timeout


def _selector(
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
    why = f": {_REFUSALS[ruling.reason]}" if ruling.reason in _REFUSALS else ""
    raise RefusedError(f"refused ({ruling.reason}){why}", ruling.reason)

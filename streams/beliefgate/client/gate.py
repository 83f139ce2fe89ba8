"""`Gate`: the one interface to the embedded gate and to the cluster."""

import atexit
import heapq
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

from beliefgate.client import conversation, messages
from beliefgate.client.backend import Backend
from beliefgate.client.channel import Channel, Sent, note_read
from beliefgate.client.commands import REFUSALS, Commands, selector_of
from beliefgate.client.embedded import Embedded
from beliefgate.client.rows import RowReader
from beliefgate.config.policies import load_policy
from beliefgate.core import queries
from beliefgate.core.audit import AuditEntry, Decision, Ruling
from beliefgate.core.model import (
    DEFAULT_TENANT,
    OPERATOR,
    TOPIC_OF,
    Destination,
    Record,
    slot_of,
    slot_of_record,
)
from beliefgate.core.policy import Policy, suggestion
from beliefgate.core.queries import Explanation, Preview
from beliefgate.core.receipt import Receipt, Verification
from beliefgate.core.wire import Message, Provenance
from beliefgate.errors import InputError
from beliefgate.routing import DEFAULT_ROUTER, Router, load_router
from beliefgate.routing.function import Classifier


class Gate:
    """Safe to share between threads. A method's `tenant` defaults to the gate's."""

    def __init__(self, backend: Backend, tenant: str = DEFAULT_TENANT) -> None:
        self._backend = backend
        self._default_tenant = tenant
        self._session_id = str(uuid4())
        self._commands = Commands(backend, self._session_id)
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
            raise InputError(REFUSALS["missing_record"])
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
        return self._commands.confirm(tenant, id_, source, source_id)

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
        selector = selector_of(source_id, source, agent_id, subject)
        return self._commands.purge(self._tenant(tenant), selector, self._timeout(timeout))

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
        selector = selector_of(source_id, source, agent_id, subject)
        preview = self._commands.preview(self._tenant(tenant), selector)
        changed = (record for each in preview.changed for record in (each.before, each.after))
        note_read(*preview.removed, *preview.returned, *changed)
        return preview

    def receipt(self, id: str, *, tenant: str | None = None, timeout: float = 0) -> Receipt:
        """A purge's receipt as it stands now, or once complete if that is within `timeout`."""
        return self._commands.receipt(self._tenant(tenant), id, timeout)

    def verify_purge(self, id: str, *, tenant: str | None = None) -> Verification:
        """Read the store and the topics, and count what that purge has yet to erase."""
        return self._commands.verify(self._tenant(tenant), id)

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
        selector = selector_of(source_id or "", source, agent_id, subject)
        return self._commands.reinstate(self._tenant(tenant), selector)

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

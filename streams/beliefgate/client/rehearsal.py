"""Running a policy's test case through the real intake and the real `decide`."""

from datetime import UTC, datetime

from beliefgate.client import messages
from beliefgate.config.policies import Case
from beliefgate.core.audit import Decision
from beliefgate.core.decide import decide
from beliefgate.core.intake import Intake
from beliefgate.core.keys import Keyring
from beliefgate.core.model import Content, Label, Origin
from beliefgate.core.policy import Policy
from beliefgate.core.step import Partition
from beliefgate.core.wire import Provenance
from beliefgate.routing.router import leaning
from beliefgate.store.sqlite import SqliteStore


def rehearse(policy: Policy, case: Case) -> Decision:
    now = datetime.now(UTC)
    content = Content(case.name, derived_from=tuple(map(Origin, case.derived_from)))
    message = messages.message(Provenance(case.tenant, "subject", case.source), content)
    intake = Intake(policy, keyring=None if case.signed else Keyring())
    observation = intake.observation(message, b"", "0@0", now)
    observation.label = Label("case", "1", leaning(case.type, case.confidence))
    store = SqliteStore(None)
    (decision,) = store.run(decide(Partition(), [observation], policy, now)).audit
    store.close()
    assert isinstance(decision, Decision)
    return decision

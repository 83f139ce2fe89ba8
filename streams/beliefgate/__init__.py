"""Source-aware admission control for AI agents' memory."""

from beliefgate.client.asynchronous import AsyncChannel, AsyncGate, AsyncTurn
from beliefgate.client.channel import Channel, Sent, Turn
from beliefgate.client.gate import Gate
from beliefgate.core.audit import AuditEntry, Change, Decision, PurgeReport, Ruling
from beliefgate.core.model import Origin, Probabilities, Record
from beliefgate.core.queries import Explanation, Preview
from beliefgate.core.receipt import Receipt, Verification
from beliefgate.errors import ConfigError, GateError, InputError, RefusedError, UnavailableError
from beliefgate.routing import FixedRouter, KeywordRouter, Router

__all__ = [
    "AsyncChannel",
    "AsyncGate",
    "AsyncTurn",
    "AuditEntry",
    "Change",
    "Channel",
    "ConfigError",
    "Decision",
    "Explanation",
    "FixedRouter",
    "Gate",
    "GateError",
    "InputError",
    "KeywordRouter",
    "Origin",
    "Preview",
    "Probabilities",
    "PurgeReport",
    "Receipt",
    "Record",
    "RefusedError",
    "Router",
    "Ruling",
    "Sent",
    "Turn",
    "UnavailableError",
    "Verification",
]

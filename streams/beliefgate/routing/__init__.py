"""Routers say what type of statement a text is. They are given text and nothing else."""

from beliefgate.routing.catalog import DEFAULT_ROUTER, load_router
from beliefgate.routing.dispatch import check_router, classify_all, label_all
from beliefgate.routing.fixed import FixedRouter
from beliefgate.routing.function import FunctionRouter
from beliefgate.routing.keyword import KeywordRouter
from beliefgate.routing.outage import OutageError
from beliefgate.routing.router import Router

__all__ = [
    "DEFAULT_ROUTER",
    "FixedRouter",
    "FunctionRouter",
    "KeywordRouter",
    "OutageError",
    "Router",
    "check_router",
    "classify_all",
    "label_all",
    "load_router",
]

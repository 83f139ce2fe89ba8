"""Routers say what type of statement a text is. They are given text and nothing else."""

from beliefgate.routing.catalog import load_router
from beliefgate.routing.dispatch import label_all
from beliefgate.routing.fixed import FixedRouter
from beliefgate.routing.function import FunctionRouter
from beliefgate.routing.keyword import KeywordRouter
from beliefgate.routing.router import Router

__all__ = ["FixedRouter", "FunctionRouter", "KeywordRouter", "Router", "label_all", "load_router"]

"""From a router's name, as a user types it, to the router."""

from pkgutil import resolve_name

from beliefgate.errors import ConfigError
from beliefgate.routing.cascade import CascadeRouter
from beliefgate.routing.fixed import FixedRouter
from beliefgate.routing.function import Classifier, FunctionRouter
from beliefgate.routing.generative import GenerativeRouter
from beliefgate.routing.keyword import KeywordRouter
from beliefgate.routing.provider import REMOTES, Provider
from beliefgate.routing.router import Router

DEFAULT_ROUTER = "keyword"


def load_router(choice: str | Router | Classifier) -> Router:
    """A name such as `keyword`, `claude` or `module:name`, or a router or function itself."""
    if not isinstance(choice, str):
        if isinstance(choice, type):
            choice = choice()
        return choice if isinstance(choice, Router) else FunctionRouter(choice)
    kind, _, argument = choice.partition(":")
    if choice == "keyword":
        return KeywordRouter()
    if kind == "fixed" and argument:
        return FixedRouter(argument)
    if kind in REMOTES:
        return GenerativeRouter(Provider(choice))
    if kind == "cascade":
        provider = Provider(argument or "claude")
        sure_at = provider.limits.settings.cascade_sure_at
        return CascadeRouter(load_router(DEFAULT_ROUTER), GenerativeRouter(provider), sure_at)
    if not argument:
        raise ConfigError(
            f'there is no router "{choice}"; use keyword, fixed:TYPE or module:name, '
            "or for a model claude, bedrock, openai:MODEL or cascade"
        )
    try:
        found = resolve_name(choice)
    except (ImportError, AttributeError, ValueError) as error:
        raise ConfigError(f'cannot import the router "{choice}": {error}') from None
    if not (callable(found) or isinstance(found, Router)):
        raise ConfigError(f'"{choice}" is neither a function nor a router')
    return load_router(found)

"""From a router's name, as a user types it, to the router."""

from inspect import iscoroutinefunction
from pkgutil import resolve_name

from beliefgate.errors import ConfigError
from beliefgate.routing.fixed import FixedRouter
from beliefgate.routing.function import Classifier, FunctionRouter
from beliefgate.routing.keyword import KeywordRouter
from beliefgate.routing.local.router import load_local
from beliefgate.routing.remote.cascade import CascadeRouter
from beliefgate.routing.remote.generative import GenerativeRouter
from beliefgate.routing.remote.provider import REMOTES, Provider
from beliefgate.routing.router import Router

DEFAULT_ROUTER = "local"


def load_router(choice: str | Router | Classifier) -> Router:
    """A name such as `local`, `claude` or `module:name`, or a router or function itself."""
    if not isinstance(choice, str):
        return _own(choice)
    kind, _, argument = choice.partition(":")
    if kind == "local":
        return load_local(argument)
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
            f'there is no router "{choice}"; use local, keyword, fixed:TYPE or module:name, '
            "or for a model claude, bedrock, openai:MODEL or cascade"
        )
    try:
        found = resolve_name(choice)
    except (ImportError, AttributeError, ValueError) as error:
        raise ConfigError(f'cannot import the router "{choice}": {error}') from None
    return _own(found)


def _own(given: object) -> Router:
    router = given() if isinstance(given, type) else given
    if isinstance(router, Router):
        if not (isinstance(router.name, str) and isinstance(router.version, str)):
            raise ConfigError("a router's name and version must be strings")
        return router
    if not callable(router) or iscoroutinefunction(router):
        raise ConfigError(
            "that is neither a function nor a router: give a function that is not async, or an "
            "object with name, version, self_contained and classify"
        )
    return FunctionRouter(router)

"""From a router's name, as a user types it, to the router."""

from pkgutil import resolve_name

from beliefgate.errors import ConfigError
from beliefgate.routing.fixed import FixedRouter
from beliefgate.routing.function import Classifier, FunctionRouter
from beliefgate.routing.keyword import KeywordRouter
from beliefgate.routing.router import Router


def load_router(choice: str | Router | Classifier) -> Router:
    """`keyword`, `fixed:TYPE`, `module:name`, or a router or function itself."""
    if not isinstance(choice, str):
        if isinstance(choice, type):
            choice = choice()
        return choice if isinstance(choice, Router) else FunctionRouter(choice)
    kind, _, argument = choice.partition(":")
    if choice == "keyword":
        return KeywordRouter()
    if kind == "fixed" and argument:
        return FixedRouter(argument)
    if not argument:
        raise ConfigError(f'there is no router "{choice}"; use keyword, fixed:TYPE or module:name')
    try:
        found = resolve_name(choice)
    except (ImportError, AttributeError, ValueError) as error:
        raise ConfigError(f'cannot import the router "{choice}": {error}') from None
    if not (callable(found) or isinstance(found, Router)):
        raise ConfigError(f'"{choice}" is neither a function nor a router')
    return load_router(found)

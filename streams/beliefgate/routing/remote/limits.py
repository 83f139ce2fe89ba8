"""What a process may ask of models, over all its routers. Each field is `BELIEFGATE_<NAME>`."""

import threading
from functools import cache
from typing import Annotated, NamedTuple

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from beliefgate.errors import ConfigError
from beliefgate.routing.remote.budget import Budget


class ModelSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="BELIEFGATE_", env_ignore_empty=True, frozen=True)

    router_timeout: Annotated[float, Field(gt=0, le=3600)] = 30
    router_concurrency: Annotated[int, Field(ge=1, le=256)] = 8
    router_tokens_per_hour: Annotated[int, Field(ge=1)] = 1_000_000
    cascade_sure_at: Annotated[float, Field(ge=0, le=1)] = 0.7


class Limits(NamedTuple):
    settings: ModelSettings
    slots: threading.Semaphore
    budget: Budget


@cache
def process_limits() -> Limits:
    try:
        settings = ModelSettings()
    except ValidationError as error:
        problems = (
            f"BELIEFGATE_{str(each['loc'][0]).upper()}: {each['msg'].lower()}"
            for each in error.errors()
        )
        raise ConfigError("; ".join(problems)) from None
    slots = threading.Semaphore(settings.router_concurrency)
    return Limits(settings, slots, Budget(settings.router_tokens_per_hour))

from collections.abc import Sequence
from functools import cache, cached_property
from hashlib import blake2b
from pathlib import Path
from typing import TYPE_CHECKING

from beliefgate.core.model import Probabilities
from beliefgate.errors import ConfigError

if TYPE_CHECKING:
    from beliefgate.routing.local.model import Model

SHIPPED = Path(__file__).parent / "weights.npz"


class LocalRouter:
    """Reads its weights when it is first used, so that commands that only read never do."""

    name = "local"
    self_contained = True

    def __init__(self, weights: Path) -> None:
        self._weights = weights
        try:
            self.version = blake2b(weights.read_bytes(), digest_size=4).hexdigest()
        except OSError as error:
            raise ConfigError(f"{weights}: {error.strerror}") from None

    @cached_property
    def model(self) -> "Model":
        from beliefgate.routing.local.model import Model

        return Model.load(self._weights)

    def classify(self, texts: Sequence[str]) -> Sequence[Probabilities]:
        return self.model.classify(texts) if texts else []


@cache
def _shipped() -> LocalRouter:
    return LocalRouter(SHIPPED)


def load_local(weights: str = "") -> LocalRouter:
    """The shipped router, or one from `beliefgate router train`, which is tried at once."""
    if not weights:
        return _shipped()
    router = LocalRouter(Path(weights))
    router.classify(["A test."])
    return router

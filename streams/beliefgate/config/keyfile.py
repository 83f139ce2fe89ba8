"""The key file: JSON that only its owner can read, replaced atomically."""

import fcntl
import logging
import os
import re
import secrets
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from beliefgate.config.problems import explained
from beliefgate.core.keys import Key, Keyring
from beliefgate.errors import ConfigError

log = logging.getLogger(__name__)


def load_keys(path: Path) -> Keyring:
    try:
        if path.is_file() and path.stat().st_mode & 0o007:
            raise ConfigError(f"{path}: other users can open it; run chmod 600 on it")
        return Keyring.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}; `beliefgate keys create` makes one") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path}: it is not UTF-8; save it as UTF-8") from None
    except ValidationError as error:
        raise explained(path, error) from None


def new_key(source: str, tenants: Sequence[str] | None = None) -> Key:
    try:
        return Key(
            id=f"{re.sub('[^A-Za-z0-9_.-]', '-', source)}-{secrets.token_hex(4)}",
            source=source,
            tenants=list(tenants) if tenants else None,
            secret=secrets.token_hex(32),
        )
    except ValidationError:
        raise ConfigError(f'"{source}" cannot be the name of a source') from None


def create_keys(
    path: Path,
    sources: Sequence[str],
    tenants: list[str] | None = None,
    *,
    if_missing: bool = False,
) -> list[Key]:
    with editing(path) as keys:
        held = {key.source for key in keys if if_missing and key.tenants == tenants}
        created = [new_key(source, tenants) for source in sources if source not in held]
        keys += created
    return created


@contextmanager
def editing(path: Path) -> Iterator[list[Key]]:
    """The file's keys, to change in place. Editors take turns, and readers never see half."""
    path = path.resolve()
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        keys = list(load_keys(path).keys) if path.exists() else []
        yield keys
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
            draft.write(Keyring(keys=keys).model_dump_json(indent=2) + "\n")
            draft.flush()
            os.fsync(draft.fileno())
        Path(draft.name).replace(path)
    finally:
        os.close(folder)


class KeyFile:
    """A key file that follows its changes, so that a revoked key stops working at once."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._stamp = self._stat()
        self._keyring = load_keys(path)

    def current(self) -> Keyring:
        if (stamp := self._stat()) != self._stamp:
            self._stamp = stamp
            try:
                self._keyring = load_keys(self._path)
            except ConfigError as error:
                log.warning("keeping the keys in use: %s", error)
        return self._keyring

    def _stat(self) -> tuple[int, int] | None:
        try:
            stat = self._path.stat()
        except OSError:
            return None
        return stat.st_ino, stat.st_ctime_ns

"""A server's home: its database, its lock, and the file that tells clients how to reach it."""

import fcntl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field, ValidationError

from turnproof.disk import write_atomically
from turnproof.errors import UsageError
from turnproof.host.rpc import FORMAT
from turnproof.records import Record


class Address(Record):
    """`format` is that of the RPC contract."""

    format: int = FORMAT
    url: str
    secret: str = Field(repr=False)


@dataclass(frozen=True)
class Home:
    path: Path

    @property
    def database(self) -> Path:
        return self.path / "host.db"

    @property
    def threads(self) -> Path:
        return self.path / "threads"

    @property
    def address_file(self) -> Path:
        return self.path / "server.json"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The kernel drops the lock when its process dies, so none is ever stale."""
        with ExitStack() as held:
            try:
                self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
                fcntl.flock(held.enter_context((self.path / "lock").open("a")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UsageError(
                    f"Another server is using {self.path}. Stop it, or give another --home."
                ) from None
            except OSError as error:
                raise UsageError(f"{self.path} cannot be a server's home: {error.strerror}.") from None
            self.address_file.unlink(missing_ok=True)
            held.callback(self.address_file.unlink, missing_ok=True)
            yield

    def announce(self, address: Address) -> None:
        write_atomically(self.address_file, address.model_dump_json().encode(), mode=0o600)

    def address(self) -> Address:
        try:
            address = Address.model_validate_json(self.address_file.read_bytes())
        except OSError, ValidationError:
            raise UsageError(f"No server is running in {self.path}. Start `turnproof serve` there.") from None
        if address.format != FORMAT:
            raise UsageError(
                f"The server speaks format {address.format}, not {FORMAT}. Use one turnproof for both."
            )
        return address

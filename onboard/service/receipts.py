"""The file in which a receipt reaches a sender."""

from collections.abc import Sequence
from pathlib import Path

from ...common.base.log import log
from ...common.errors import LinkError
from ...common.oneway.receipts import MAX_BYTES, Receipt
from ...common.oneway.seals import Seals


class ReceiptFile:
    def __init__(self, path: Path, stations: Sequence[Seals]) -> None:
        self._path, self._stations = path, stations
        self._seen: bytes | None = None

    def read_if_new(self) -> Receipt | None:
        """One that cannot be used is only reported, since it must not cost the pass."""
        try:
            with self._path.open("rb") as file:
                data, fault = file.read(MAX_BYTES + 1), ""
        except OSError as error:
            data, fault = b"", error.strerror or str(error)
        if data == self._seen:
            return None
        self._seen = data
        for seals in self._stations if not fault else ():
            try:
                return Receipt.unpack(data, seals.receipts)
            except LinkError as error:
                fault = str(error)
        log.warning("going on without the receipt %s: %s", self._path, fault)
        return None

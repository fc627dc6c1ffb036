"""One scene's packets, found in any number of buffers and files."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

from ..base.buffers import Buffer
from ..base.ranged import FETCH_BYTES, RangedFile, Source, Span, StorageOptions, local_path, open_bytes, view
from ..errors import IncompleteError, OptionError, StreamError
from .packets import (
    CUT_KEY,
    INDEX_KEY,
    MAGIC,
    PARITY_KEY,
    SCENE_KEY,
    VERSIONS,
    Key,
    Kind,
    Located,
    Packet,
    locate,
    scan,
)
from .trailer import Index, tail_of

_Item = TypeVar("_Item")
_BATCH_ITEMS = 4096  # however small their packets
_OF_THE_FILE = (CUT_KEY, PARITY_KEY, INDEX_KEY)  # in which shares of one scene may differ
_CODED = (Kind.SCENE, Kind.PATTERN, Kind.BASIS, Kind.STRIP)


class _Agreement:
    """What all packets must agree on: each segment's tag, each shared body, and the version."""

    def __init__(self) -> None:
        self._values: dict[Hashable, int] = {}

    def admit(self, packet: Located) -> None:
        """Refuse a packet that cannot stand beside those seen so far."""
        key = packet.key
        if not key.is_known:
            if packet.needed:
                raise StreamError(
                    f"the stream needs packets of kind {key.kind}, which this release does not know: "
                    "upgrade cubelink"
                )
            return
        if packet.tag:  # a scene's id is the tag of its first segment
            self.expect(key.segment, packet.tag)
        if key.kind in _CODED:
            self.expect("version", packet.version)
        if key.kind != Kind.STRIP and key not in _OF_THE_FILE:
            self.expect(key, packet.body_checksum)

    def expect(self, subject: Hashable, value: int) -> None:
        if self._values.setdefault(subject, value) != value:
            raise StreamError("these packets come from different scenes, or from different codings of one")


class _Share:
    """The packets of one source, by its index if it has one."""

    def __init__(self, data: Buffer | RangedFile, agreement: _Agreement) -> None:
        self.data, self._agreement = data, agreement
        self.spans: dict[Key, list[Span]] = {}
        self.fetch([tail_of(len(data))])
        self.index = Index.of(data)
        self._is_scanned = False
        if self.index:
            for key, span in self.index.spans.items():
                self.spans[key] = list(filter(None, (self.index.copy_of(key), span)))
        else:
            self._scan()

    def fetch(self, spans: Iterable[Span]) -> None:
        if isinstance(self.data, RangedFile):
            self.data.fetch(spans)

    def _scan(self) -> None:
        for packet in scan(self.data):
            self._agreement.admit(packet)
            if (span := (packet.start, packet.end)) not in self.spans.setdefault(packet.key, []):
                self.spans[packet.key].append(span)
        self._is_scanned = True

    def find(self, key: Key) -> Located | None:
        """An intact packet. Its bytes are read, so using them costs no more."""
        packets = (_packet(view(self.data, *span), key) for span in self.spans.get(key, ()))
        found, is_in_place = None, key not in self.spans
        for packet in filter(None, packets):
            if packet.is_intact():
                return packet
            is_in_place = True
        if self.index and (mended := self.index.mended(key)):
            found = _packet(mended, key)
        if found and found.is_intact():
            return found
        if is_in_place or self._is_scanned:
            return None
        self._scan()  # packets may come in any order, whatever an index says
        return self.find(key)


def _packet(data: bytes | memoryview, key: Key) -> Located | None:
    found = locate(data)
    return found if found and found.key == key else None


class PacketSet:
    """A packet is read and checked only when it is asked for."""

    def __init__(self, *sources: Source, storage_options: StorageOptions = None, mapped: bool = True) -> None:
        self.paths = list(filter(None, map(local_path, sources)))
        self._agreement = _Agreement()
        self._intact: dict[Key, bool] = {}
        self._shares = [
            _Share(open_bytes(source, storage_options, mapped), self._agreement) for source in sources
        ]
        # Of each packet that is listed, with its lead. It may turn out to be damaged.
        self.sizes = {
            key: spans[0][1] - spans[0][0] for share in self._shares for key, spans in share.spans.items()
        }
        first = [key for key in self.sizes if key[:2] == (0, 0) and key < Key(0, 0, Kind.BASIS)]
        self.fetch(first)
        scene = self._find(SCENE_KEY)
        if scene is None:
            start = bytes(self._shares[0].data[: len(MAGIC) + 1])
            raise _no_header(start, bool(self.sizes))
        self.version, self.scene_id = scene.version, scene.tag
        self.check(key for key in self.sizes if not key.is_known)

    def expect_tag(self, segment: int, tag: int) -> None:
        """Refuse any packet of a segment, seen or still to be read, that has another tag."""
        self._agreement.expect(segment, tag)

    def _find(self, key: Key) -> Located | None:
        """Every share is asked for a shared packet, so that one of another scene is noticed."""
        if not self._shares:
            raise OptionError("the stream is closed, or none was given")
        found = None
        for share in self._shares:
            if packet := share.find(key):
                self._agreement.admit(packet)
                found = found or packet
                if key.kind == Kind.STRIP:
                    break
        self._intact[key] = found is not None
        return found

    @property
    def is_ranged(self) -> bool:
        return any(isinstance(share.data, RangedFile) for share in self._shares)

    def has(self, key: Key) -> bool:
        """Whether a packet is listed, and has not been found damaged. Nothing is read."""
        return self._intact.get(key, key in self.sizes)

    def body(self, key: Key) -> memoryview | None:
        packet = self._find(key) if self.has(key) else None
        return packet.body if packet else None

    def packet(self, key: Key) -> Packet:
        """To be written again."""
        if not (found := self._find(key)):
            raise IncompleteError(f"the stream is damaged in layer {key.layer} of segment {key.segment}")
        return Packet(key, found.body, found.tag, found.version, found.needed)

    def bodies(self, keys: Iterable[Key]) -> list[memoryview]:
        """Up to the first that is missing."""
        bodies = []
        for key in keys:
            if (body := self.body(key)) is None:
                break
            bodies.append(body)
        return bodies

    def check(self, keys: Iterable[Key]) -> None:
        """Read these packets, so that `has` is certain of them."""
        unread = sorted(key for key in keys if key in self.sizes and key not in self._intact)
        for key in self.fetching(unread, lambda key: [key]):
            self._find(key)

    def flaws(self) -> list[Key]:
        """The packets that a source holds damaged, even if they can be mended or another has them."""
        return [
            key
            for share in self._shares
            for key in sorted(share.spans)
            if key.kind != Kind.STRIP or len(self._shares) > 1 or not self.has(key)
            if not all(
                (packet := _packet(view(share.data, *span), key)) and packet.is_intact()
                for span in share.spans[key]
            )
        ]

    def stray_bytes(self) -> int:
        """How many bytes of the sources belong to no packet."""
        return sum(
            len(share.data) - sum(stop - start for spans in share.spans.values() for start, stop in spans)
            for share in self._shares
            if not share.index
        )

    def fetch(self, keys: Iterable[Key]) -> None:
        """Get packets that will be used soon from afar, in few requests."""
        keys = list(keys)
        for share in self._shares:
            share.fetch(share.spans[key][0] for key in keys if key in share.spans)

    def fetching(self, items: Iterable[_Item], keys_of: Callable[[_Item], list[Key]]) -> Iterator[_Item]:
        """The items, with the packets of each fetched a batch ahead."""
        if not self.is_ranged:
            yield from items
            return
        batch: list[_Item] = []
        keys: set[Key] = set()
        size = 0
        for item in items:
            batch.append(item)
            size += sum(self.sizes.get(key, 0) for key in keys_of(item) if key not in keys)
            keys.update(keys_of(item))
            if size >= FETCH_BYTES or len(batch) >= _BATCH_ITEMS:
                self.fetch(keys)
                yield from batch
                batch, keys, size = [], set(), 0
        self.fetch(keys)
        yield from batch

    def close(self) -> None:
        """A mapped file closes with the last view of it."""
        for share in self._shares:
            if isinstance(share.data, RangedFile):
                share.data.close()
        self._shares = []


def _no_header(start: bytes, has_packets: bool) -> StreamError:
    if not start:
        return StreamError("the stream is empty")
    if has_packets or any((MAGIC + bytes([version])).startswith(start) for version in VERSIONS):
        return IncompleteError("the scene's header is cut short or damaged, and nothing decodes without it")
    if start.startswith(MAGIC):
        return StreamError(
            f"the stream has format version {start[-1]}, and this release reads up to {VERSIONS[-1]}: "
            "upgrade cubelink"
        )
    return StreamError("this is not a cubelink stream")

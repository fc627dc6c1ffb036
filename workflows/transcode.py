"""A stream as the encoder's input. The ground's side is loaded only when one is given."""

from contextlib import nullcontext
from pathlib import Path
from typing import cast

import numpy as np

from ..common.base.inputs import naming
from ..common.base.ranged import local_path
from ..common.container.packets import Kind
from ..common.cube.fields import OMITTED, has_classes, listed, unlisted
from ..common.cube.scene import Scene
from ..common.errors import IncompleteError
from ..common.files import Choice, is_stream, open_scene
from ..common.formats.lazy import Box, LazyCube, Stored


def open_input(
    source: str | Path,
    nodata: float | None = None,
    choice: Choice | None = None,
    *,
    mapped: bool = True,
    scratch: Path | None = None,
) -> Scene:
    """As `open_scene`, but it also takes a stream or its URL, which is decoded as it is read."""
    path = local_path(source)
    if path and not is_stream(path):
        return open_scene(path, nodata, choice, mapped=mapped, scratch=scratch)
    (choice or Choice()).check((), f"{source} (a stream)")
    with naming(source):
        return _decoded_scene(source, nodata, scratch)


def _decoded_scene(source: str | Path, nodata: float | None, scratch: Path | None) -> Scene:
    from ..ground.decoder.selection import Selection
    from ..ground.decoder.stream import Stream
    from ..ground.export.fields import output_fields

    stream = Stream(source, mapped=False)
    header, whole = stream.header, Selection.of(stream.header.shape)
    try:
        stream.check(whole)
    except IncompleteError as error:
        raise IncompleteError(f"{error}. `cubelink cut` or `decode` can save what it has.") from None

    def read(box: Box) -> np.ndarray:
        return stream.read(lines=box[0])

    stored = Stored(
        header.shape, header.dtype, lambda: nullcontext(read), (header.strip_lines, *header.shape[1:])
    )
    fields = output_fields(header, whole)
    has_frames = any(key.kind == Kind.FRAME for key in stream.packets.sizes)
    if omitted := ["its cloud mask"] * header.has_mask + ["its companion frames"] * has_frames:
        fields[OMITTED] = listed([*unlisted(fields.get(OMITTED, "")), *omitted])
    cube = cast(np.ndarray, LazyCube(stored, (0, 1, 2), scratch))
    nodata = header.nodata if nodata is None else nodata
    return Scene(cube, fields, header.interleave, nodata, has_classes(fields), *stream.margins())

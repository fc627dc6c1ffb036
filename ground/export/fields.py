"""The header fields of a decoded cube: the source's, fitted to the part decoded and marked as ours."""

from importlib.metadata import version

from ...common.container.header import Header
from ...common.cube.fields import COMMENTS, assign, discard, keep_bands, lookup, nodata_of, number_text
from ...common.cube.georeference import shift
from ...common.errors import InputError
from ...common.formats.attributes import COMMENTS_TAG
from ..decoder.selection import Selection

MASK_FIELD = "cubelink mask"  # where a cube's cloud mask is


def output_fields(header: Header, selection: Selection, complete: bool = True) -> dict[str, str]:
    fields = shift(header.fields, selection.lines.start, selection.samples.start)
    if selection.bands is not None:
        fields = keep_bands(fields, selection.bands, header.shape[2])
    if header.nodata is not None and not _states_nodata(fields, header.nodata):
        assign(fields, "data ignore value", number_text(header.nodata))
    discard(fields, MASK_FIELD)  # an earlier coding's
    mode = str(header.fidelity) + " outside its cloud mask" * header.has_mask
    if selection.preview or not complete:
        mode = f"{'preview' if complete else 'incomplete part'} of a stream ({mode})"
    # What an earlier coding lost stays lost, however faithful this one is.
    if (earlier := lookup(fields, "cubelink mode")) not in (None, "lossless"):
        mode = f"{earlier}, then {mode}"
    assign(fields, "cubelink mode", mode)
    assign(fields, "cubelink model", header.model.hex())
    assign(fields, "cubelink version", version("cubelink"))
    return fields


def tags_of(fields: dict[str, str]) -> dict[str, str]:
    """The fields for a format that holds only UTF-8. Any other byte is spelled out, as in \\xb5."""

    def text(raw: str) -> str:
        return raw.encode(errors="surrogateescape").decode(errors="backslashreplace").replace("\0", "")

    return {COMMENTS_TAG if key == COMMENTS else text(key): text(value) for key, value in fields.items()}


def _states_nodata(fields: dict[str, str], nodata: float) -> bool:
    try:
        return repr(nodata_of(fields)) == repr(float(nodata))
    except InputError:
        return False

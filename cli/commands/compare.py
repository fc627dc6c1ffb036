"""The command `compare`."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ...common.errors import OptionError
from .. import options
from ..console import progress_bar, say, say_json, say_table
from ..streams import file_of, source_of

if TYPE_CHECKING:
    from ...ground.compare import Comparison

_LISTED_RUNS = 8


def compare(
    original: Annotated[Path, Argument(metavar="A", help="The original cube.")],
    rebuilt: Annotated[str, Argument(metavar="B", help="The other cube, or a .clk stream or its URL.")],
    by_band: Annotated[bool, Option("--by-band", help="List each band's PSNR and maximum error.")] = False,
    peak: Annotated[
        float | None,
        Option(metavar="VALUE", help="Of the PSNR. The default is full scale, or for floats A's largest."),
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Write a page of plots, maps and the worst pixels.")
    ] = None,
    nodata: options.Nodata = None,
    variable: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="As for `encode`. The first is A's, and a second is B's."),
    ] = None,
    axes: Annotated[list[str] | None, Option(metavar="ORDER", help="Likewise.")] = None,
    json: options.Json = False,
    force: options.Force = False,
) -> None:
    """Measure B against A: SNR, PSNR by band, spectral angle and maximum error."""
    from ...common.base.outputs import check_targets, write_file
    from ...common.base.ranged import local_path
    from ...common.files import Choice, is_stream, open_scene, scene_files
    from ...ground.compare import compare as measure
    from ...ground.metrics.error_map import ErrorMap

    if len(variable or []) > 2 or len(axes or []) > 2:
        raise OptionError("--variable and --axes may be given twice at most: for A, and then for B")
    first, second, *_ = map(Choice, [*(variable or []), None, None], [*(axes or []), None, None])
    scene = open_scene(original, nodata, first)
    path = local_path(source := source_of(rebuilt))
    other = open_scene(path, nodata, second) if path and not is_stream(path) else source
    error_map = ErrorMap(scene.cube.shape) if report else None
    if report:
        if report.suffix.lower() not in (".html", ".htm"):
            raise OptionError(f"the report is a web page, so name it {report.stem}.html")
        check_targets([report], force=force, inputs=[*scene_files(original), Path(rebuilt)])
    with progress_bar("comparing", len(scene.cube)) as advance:
        result = measure(scene, other, nodata=nodata, peak=peak, progress=advance, error_map=error_map)
    if report and error_map:
        from ...ground.plots.report import comparison_report

        title = f"{file_of(rebuilt).name} (B) against {original.name} (A)"
        page = comparison_report(title, _comparison_rows(result), result, error_map, scene.fields)
        write_file(report, page, force=force)
    if json:
        say_json({"identical": result.identical, "mean_psnr": result.mean_psnr} | asdict(result))
        return
    say_table(_comparison_rows(result))
    if by_band:
        say()
        say("band  PSNR, dB  maximum error")
        for band, (psnr, error) in enumerate(zip(result.psnr_by_band, result.max_error_by_band, strict=True)):
            say(f"{band:>4}  {psnr:>8.2f}  {error:>13g}")


def _comparison_rows(result: "Comparison") -> dict[str, object]:
    rows: dict[str, object] = {"lost": _loss(result)} if result.lost else {}
    rows["identical"] = "yes" if result.identical else "no"
    if result.rmse or result.identical:
        rows |= _error_rows(result)
    else:  # an infinite SNR would read as a perfect copy
        rows["error"] = f"none in the {result.compared:,} samples that are compared"
    if left_out := math.prod(result.shape) - result.compared - result.wild:
        rows["no-data"] = f"{left_out:,} samples left out, of which {result.nodata_changed:,} differ"
    if outside := result.outside_mask:
        quality = f"SNR {outside.snr:.2f} dB, maximum error {outside.max_error:.10g}"
        rows["mask"] = (
            f"{outside.masked:,} pixels; outside it, {quality if outside.max_error else 'no error'}"
        )
    if result.wild:
        rows["wild"] = f"{result.wild:,} samples of A left out, of which {result.wild_changed:,} differ"
    if result.wild_changed:
        rows["maximum error"] = f"{result.max_error:.10g}, with the wild samples"
    return rows


def _loss(result: "Comparison") -> str:
    runs = ", ".join(f"{start}:{stop}" for start, stop in result.lost_lines[:_LISTED_RUNS])
    more = len(result.lost_lines) - _LISTED_RUNS
    share = 100 * result.lost / (result.lost + result.compared)
    text = f"B has no data for {result.lost:,} of A's samples ({share:.3g}%), in lines {runs}"
    return f"{text} and {more:,} more runs" if more > 0 else text


def _error_rows(result: "Comparison") -> dict[str, object]:
    psnr = f"{result.mean_psnr:.2f} dB over the bands, peak {result.peak:g}"
    if finite := [(value, band) for band, value in enumerate(result.psnr_by_band) if math.isfinite(value)]:
        psnr += "; lowest {:.2f} dB in band {}".format(*min(finite))
    mean, largest = math.degrees(result.mean_angle), math.degrees(result.max_angle)
    return {
        "SNR": f"{result.snr:.2f} dB" + (", without what is lost" if result.lost else ""),
        "mean PSNR": psnr,
        "spectral angle": f"mean {mean:.4g} degrees, largest {largest:.4g}",
        "maximum error": f"{result.max_error:.10g}",
        "RMS error": f"{result.rmse:.4g}",
    }

import io
import os

import msgspec
import numpy as np
import pytest
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from cubelink.ground import decode
from cubelink.ground.publish.names import safe_name
from cubelink.ground.station.telemetry import Arriving, Figures
from cubelink.ground.web.catalogue import Catalogue
from cubelink.ground.web.quicklook import MISSING
from cubelink.onboard import encode
from cubelink.onboard.files import encode_file


def quicklook(client, **query):
    response = client.get("/quicklook.png", query_string=dict(scene="a", red=5, green=3, blue=0, **query))
    return np.array(Image.open(io.BytesIO(response.data))).astype(int)


def test_a_scene_sharpens_while_it_is_in_the_store(tmp_path, client, thinned, long):
    data, part = encode(long), tmp_path / "a.part"
    pictures = []
    for layers in ([1, 0, 1, 1, 1], [1] * 5, [3] * 5):
        part.write_bytes(thinned(data, layers) + bytes(999))
        figures = Figures(arriving=[Arriving("a", bytes(part), sum(layers), None)])
        (tmp_path / "figures").write_bytes(msgspec.msgpack.encode(figures))
        pictures.append(quicklook(client))
    striped = [{tuple(pixel[:3]) for pixel in row} == set(MISSING) for row in pictures[0]]
    assert np.flatnonzero(striped).tolist() == list(range(64, 128))
    assert (pictures[1] != pictures[2]).any()
    for picture, cube in zip(pictures[1:], (decode(data, preview=True), long), strict=True):
        low, high = np.percentile(red := cube[:, :, 5], (3, 99))
        assert np.abs(picture[:, :, 0] - (255 * (red - low) / (high - low)).clip(0, 255)).max() < 0.51


def test_a_spectrum_has_no_figure_for_what_is_missing(client, out, thinned, long):
    holed = long.copy()
    holed[3, 4, 1] = 0
    (out / "a.clk").write_bytes(thinned(encode(holed, nodata=0), [3, 0, 1, 3, 3]))
    (first,), (second,), (third,) = (
        client.get(f"/spectrum?scene=a&line={line}&sample=4").json for line in (3, 64, 128)
    )
    assert first["values"] == [value or None for value in holed[3, 4].tolist()]
    assert (second["values"], second["remark"]) == ([], "0 of 3 layers")
    assert third["values"] == decode(out / "a.clk", partial=True)[128, 4].tolist()
    (coarse,) = client.get("/spectrum?scene=a&line=200&sample=4&layers=1").json
    assert coarse["values"] == decode(out / "a.clk", preview=True, partial=True)[200, 4].tolist()


def test_a_sharpened_frame_lies_on_its_scene(client, out, make_envi, cube):
    units = "wavelength = {1, 2, 4, 5, 6, 7}\nwavelength units = =A1\n"
    encode_file(make_envi(cube, fields=units), out / "a.clk")
    place = "cubelink offset = {10.5, 2}\ncubelink scale = 4\ncubelink mode = estimate, sharpened by a frame"
    fine = np.arange(40 * 30 * 6, dtype="<f4").reshape(40, 30, 6)
    for name in ("10", "2"):
        make_envi(fine, f"out/frames/a.frame-{name}", fields=units + place)
    make_envi(fine[..., :1], "out/frames/a.frame-2.spread")
    estimates = client.get("/scene?scene=a").json["estimates"]
    assert [(each["number"], each["is_sharpened"]) for each in estimates] == [(2, True), (10, True)]
    query = "scene=a&file=frames/a.frame-2.hdr&line=12&sample=5"
    for on, pixels in ("scene", [(12, 5), (8, 14)]), ("estimate", [(13, 3), (12, 5)]):
        curves = client.get(f"/spectrum?{query}&on={on}").json
        assert [(curve["line"], curve["sample"]) for curve in curves] == pixels
    rows = client.get(f"/spectrum.csv?{query}").text.splitlines()
    assert rows[:2] == ["spectrum,band,units =A1,value,spread", f"measured,0,1,{cube[12, 5, 0]},"]
    assert rows[-1] == "estimate,5,7,1529,1524"


@pytest.mark.parametrize("typed", ["O'Hare", "fire (north)", "Zurich", "ZÜRICH ", "zu\u0308rich"])
def test_a_name_is_found_as_it_was_sent(client, out, typed):
    for name in (wanted := safe_name("O'Hare fire (north), Zürich"), "other"):
        (out / f"{name}.clk").write_bytes(b"")
    status = client.get("/status", query_string={"find": typed, "scene": "other"}).json
    assert [scene["name"] for scene in status["scenes"]] == [wanted] and status["chosen"]["name"] == "other"


@pytest.mark.parametrize(
    ("link", "quiet", "state"),
    [
        ("receiving", 1, "arriving"),
        ("receiving", 9, "queued"),
        ("idle", 9, "stalled"),
        ("waiting", None, "stalled"),
    ],
)
def test_a_scenes_state_is_in_words(tmp_path, client, cube, link, quiet, state):
    (tmp_path / "a.part").write_bytes(encode(cube)[:3000])
    figures = Figures(link, arriving=[Arriving("a", bytes(tmp_path / "a.part"), 3000, None, quiet)])
    (tmp_path / "figures").write_bytes(msgspec.msgpack.encode(figures))
    assert client.get("/status").json["scenes"][0]["state"] == state
    os.utime(tmp_path / "figures", (0, 0))
    assert client.get("/status").json["links"][0]["state"] == "not reporting"


def test_layers_and_a_mask_are_shown(client, out, long):
    mask = np.indices(long.shape[:2])[1] < 40
    (out / "a.clk").write_bytes(encode(long, layers=(0.25, 1, 2), mask=mask))
    (scene,) = client.get("/status").json["scenes"]
    assert len(scene["layer_names"]) == 4 and scene["mask"]["pixels"] == mask.sum()
    plain, marked = (quicklook(client, mask=shown) for shown in (0, 1))
    assert np.array_equal((plain != marked).any(axis=2), mask)
    remarks = (client.get(f"/spectrum?scene=a&line=99&sample={at}").json[0]["remark"] for at in (39, 40))
    assert list(remarks) == ["masked: preview only", ""]


def test_the_header_is_whole(client, out, make_envi, cube):
    text = "{" + ",\n".join(map(str, range(3000))) + "}"
    encode_file(make_envi(cube, fields=f"history = {text}\n"), out / "a.clk")
    assert ["history", text] in client.get("/scene?scene=a").json["fields"]


def test_metrics_have_the_pages_figures(tmp_path, client, out, thinned, cube, long):
    (out / 'a"}\\.clk').write_bytes(data := encode(cube, snr=40))
    (out / "cut.clk").write_bytes(thinned(encode(long), [3, 0, 1, 3, 3]))
    (out / "junk.clk").write_bytes(b"junk")
    (tmp_path / "figures").write_bytes(msgspec.msgpack.encode(Figures("idle", resent_bytes=77)))
    families = text_string_to_metric_families(client.get("/metrics").text)
    values = {
        (each.name, *each.labels.values()): each.value for family in families for each in family.samples
    }
    assert values["cubelink_link_resent_bytes_total", "station"] == 77
    assert values["cubelink_link_state", "idle", "station"] == 1
    assert values["cubelink_scene_compression_ratio", 'a"}\\'] == cube.nbytes / len(data)
    assert 40 <= values["cubelink_scene_snr_decibels", 'a"}\\'] < 41
    assert (values["cubelink_scene_missing_lines", "cut"], values["cubelink_scenes",]) == (64, 3)
    assert ("cubelink_scene_compression_ratio", "cut") not in values
    (junk,) = client.get("/status?find=JUN").json["scenes"]
    assert junk["problem"] == "this is not a cubelink stream"


def test_a_status_that_is_out_of_time_leaves_new_scenes_for_the_next(tmp_path, out, cube):
    (out / "a.clk").write_bytes(encode(cube))
    catalogue = Catalogue(out, {out: tmp_path / "figures"})
    first, second, third = (catalogue.status(patience=seconds)["scenes"][0] for seconds in (0, 60, 0))
    assert first["problem"] == "being read" and second["complete"] and third == second


def test_only_a_scenes_own_files_are_served(tmp_path, client, out, cube):
    for path in (out / "a.clk", tmp_path / "private.clk"):
        path.write_bytes(encode(cube))
    (out / "notes.txt").write_text("private")
    for name in ("a.img", "link.clk", "frames/a.frame-1.png"):
        (out / name).symlink_to(tmp_path / "private.clk")
    assert client.get("/download?scene=a&file=a.clk").data == encode(cube)
    assert [scene["name"] for scene in client.get("/status").json["scenes"]] == ["a"]
    for file in ("a.img", "frames/a.frame-1.png", "notes.txt", "../private.clk", tmp_path / "private.clk"):
        assert client.get(f"/download?scene=a&file={file}").status_code == 404
    for name in ("../private", "link"):
        assert client.get(f"/download?scene={name}&file={name}.clk").status_code == 404
        assert client.get(f"/thumbnail.png?scene={name}").status_code == 404
    assert client.get("/static/../app.py").status_code == 404


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9"}, 200),
        ({"Host": "other.invalid"}, 400),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_other_sites_are_refused(client, headers, status):
    assert client.get("/status", headers=headers).status_code == status


@pytest.mark.parametrize("query", ["red=6&green=0&blue=0", "red=x&green=0&blue=0", "red=0"])
def test_bands_that_there_are_not(client, out, cube, query):
    (out / "a.clk").write_bytes(encode(cube))
    assert client.get(f"/quicklook.png?scene=a&{query}").status_code == 400

"""Streams on a real S3-compatible server on loopback."""

import json

import fsspec
import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster

from cubelink.common import IncompleteError, InputError
from cubelink.common.container.packets import scan
from cubelink.ground import Stream, decode
from cubelink.ground.compare import compare
from cubelink.ground.files import decode_file
from cubelink.ground.verify import verify
from cubelink.onboard import encode

from .s3 import bucket


@pytest.fixture(scope="module")
def line(pines):
    return np.pad(pines[:, :, 20:23], ((0, 4975), (0, 469), (0, 0)), "symmetric")


@pytest.fixture(scope="module")
def data(line):
    return encode(line)


@pytest.fixture(scope="module")
def server():
    with bucket() as own:
        yield own


@pytest.fixture
def s3(server):
    yield server
    server.fault = None


def test_a_few_lines_take_a_few_small_requests(s3, data, line):
    url, tiling = s3.put("a.clk", data), Stream(data).tiling
    for edge in tiling.strip(4, 9).lines.start, tiling.segment_lines(5).start:
        run = slice(edge - 8, edge + 8)
        for read in (
            lambda: decode(url, lines=run, storage_options=s3.options),  # noqa: B023
            lambda: decode(fsspec.open(url, **s3.options), lines=run),  # noqa: B023
            lambda: decode(fsspec.open(url, **s3.options).open(), lines=run),  # noqa: B023
            lambda: xr.open_dataset(url, engine="cubelink", storage_options=s3.options).cube[run].values,  # noqa: B023
        ):
            s3.requests.clear()
            np.testing.assert_array_equal(read(), line[run])
            assert len(s3.requests) <= 8 and sum(s3.requests) <= 0.02 * len(data)


def test_a_whole_stream_is_fetched_once(s3, data, line, tmp_path):
    url = s3.put("a.clk", data)
    decoded = decode_file(url, tmp_path / "a.npy", storage_options=s3.options)
    np.testing.assert_array_equal(np.load(decoded.path), line)
    assert sum(s3.requests) <= 1.01 * len(data)


def test_a_stream_without_an_index_is_read_by_its_leads(s3, data, line):
    url = s3.put("bare.clk", encode(line[:512])[:-1])
    np.testing.assert_array_equal(decode(url, lines=(40, 50), storage_options=s3.options), line[40:50])
    assert sum(s3.requests) < 0.03 * len(data)


def test_a_failed_read_is_never_taken_for_damage(s3, data, line):
    stream = Stream(s3.put("a.clk", data), storage_options=s3.options)
    for fault in (lambda status, body: ("403 Forbidden", b""), lambda status, body: (status, b"")):
        s3.fault = fault
        with pytest.raises(InputError, match=r"cannot read s3://scenes/a\.clk"):
            stream.read(lines=(0, 9), partial=True)
    s3.fault = lambda status, body: (status, body[: len(body) // 2 + 1000])
    np.testing.assert_array_equal(stream.read(lines=(0, 9)), line[:9])
    with pytest.raises(InputError, match=r"s3://scenes/none\.clk does not exist"):
        Stream("s3://scenes/none.clk", storage_options=s3.options)


def test_damage_is_found_from_afar(s3, data, tmp_path):
    strip = Stream(data).tiling.strip(3, 3)
    at = next(packet.end for packet in scan(data) if packet.key == strip.key(2)) - 1
    url = s3.put("bad.clk", b"?" + data[1:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
    with pytest.raises(IncompleteError):
        decode(url, lines=strip.lines, storage_options=s3.options)
    part = decode_file(url, tmp_path / "a.npy", lines=(1500, 1800), partial=True, storage_options=s3.options)
    assert part.gaps.short_lines == len(strip.lines) and sum(s3.requests) < 0.1 * len(data)
    assert [run.lines for run in verify(url, storage_options=s3.options).lost] == [strip.lines]


def test_the_commands_take_urls(s3, line, command, tmp_path):
    url = s3.put("folder/a b.clk", encode(line[:100]))
    assert json.loads(command("info", url, "--json").stdout)["lossless"]
    command("decode", "s3://scenes/folder", "out/", "--format", "npy", "--samples", "40:90")
    np.testing.assert_array_equal(np.load(tmp_path / "out/a b.npy"), line[:100, 40:90])
    assert compare(line[:100], url).identical


def test_an_archive_on_a_cluster_of_processes(s3, line, tmp_path):
    (tmp_path / "0.clk").write_bytes(encode(line[:200]))
    sources = [tmp_path / "0.clk", s3.put("1.clk", encode(line[:200] + 1))]
    places = dict(host="127.0.0.1", dashboard_address=None, local_directory=tmp_path)
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **places) as cluster,
        Client(cluster),
    ):
        options = dict(chunks={}, combine="nested", concat_dim="scene", storage_options=s3.options)
        archive = xr.open_mfdataset(sources, engine="cubelink", **options)
        np.testing.assert_array_equal(archive.cube.compute(), [line[:200], line[:200] + 1], strict=True)
        opened = xr.open_dataset(fsspec.open(sources[1], **s3.options).open(), chunks={})
        np.testing.assert_array_equal(opened.cube[70:].compute(), line[70:200] + 1)

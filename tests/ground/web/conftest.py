import os
import shutil

import numpy as np
import pytest

from cubelink.common.container.packets import Kind, scan
from cubelink.ground.web.app import create_app
from cubelink.ground.web.catalogue import Catalogue


@pytest.fixture(scope="session")
def long(pines):
    """Of five strips, of 64 lines but for the last."""
    return np.concatenate([pines, pines[::-1]])[:, :, 10:40:5]


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out" / "frames").mkdir(parents=True)
    return tmp_path / "out"


@pytest.fixture
def client(tmp_path, out):
    return create_app(Catalogue(out, {out: tmp_path / "figures"})).test_client()


@pytest.fixture
def thinned():
    def thin(data, layers):
        """A stream in which each strip has only so many layers."""
        kept = (p for p in scan(data) if p.key.kind != Kind.STRIP or p.key.layer < layers[p.key.strip])
        return b"".join(data[packet.start : packet.end] for packet in kept)

    return thin


@pytest.fixture
def tab():
    """A browser's tab. The test fails if the page has an error, or asks another host for anything."""
    from playwright.sync_api import expect, sync_playwright

    browser = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("install Chromium, or name it in CHROMIUM")
    faults, offline = [], "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    expect.set_options(timeout=120_000)  # the first run compiles the kernels
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=browser, args=[offline, "--disable-quic"]).new_page()
        tab.set_default_timeout(60_000)
        tab.on("pageerror", faults.append)
        tab.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        tab.on("request", lambda asked: asked.url.startswith("http://127.0.0.1:") or faults.append(asked.url))
        yield tab
    assert not faults

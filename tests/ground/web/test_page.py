import http.client
import signal
import socket
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

from cubelink.cli.receive import LISTENING
from cubelink.onboard import encode

MARKUP = "<img src=x onerror=document.title='run'>"
FIELDS = f"wavelength = {{460, 500, 550, 600, 650, 700}}\ndescription = {{{MARKUP}}}\n"


def get(url, path):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=300)
    connection.request("GET", path)
    return connection.getresponse().read().decode()


def click_pixel(image, line, sample, shape):
    box = image.bounding_box()
    image.click(
        position={"x": box["width"] * (sample + 0.5) / shape[1], "y": box["height"] * (line + 0.5) / shape[0]}
    )


def test_a_downlink_in_a_browser(tmp_path, out, started, command, make_envi, thinned, tab, long):
    station, said = started("receive", "--out", out, "--bind", "tcp://127.0.0.1:*", "--web-port", 0)
    tab.goto(said())
    expect(tab.locator("#links")).to_contain_text("waiting")
    command("send", make_envi(long, "field", fields=FIELDS), "--to", said(LISTENING), "--spool", "spool")
    expect(tab.locator("#facts")).to_contain_text("6 bands, uint16 · lossless, ratio")
    expect(tab.locator("#links")).to_contain_text("0 scenes")
    expect(tab.locator("#quicklook")).to_have_js_property("naturalHeight", 290)

    expect(tab.locator("#red")).to_have_value("4")
    with tab.expect_response(
        lambda response: "quicklook.png" in response.url and "red=1" in response.url
    ) as drawn:
        tab.select_option("#red", label="1: 500 nm")
    assert drawn.value.ok
    with tab.expect_response("**/spectrum?*") as answer:
        click_pixel(tab.locator("#quicklook"), 40, 100, long.shape)
    assert answer.value.json()["values"] == long[40, 100].tolist()
    expect(tab.locator("#spectrum path.measured")).to_have_count(1)
    tab.keyboard.press("ArrowRight")
    expect(tab.locator("#spectrum-title")).to_have_text("Line 40, sample 101")

    with tab.expect_download() as download:
        tab.get_by_role("link", name="field.img").click()
    assert download.value.path().read_bytes() == (tmp_path / "field.img").read_bytes()

    estimate = np.arange(20 * 30 * 6, dtype="<f4").reshape(20, 30, 6)
    make_envi(estimate, "out/frames/field.frame-1", fields=FIELDS + "cubelink offset = {30, 90}")
    expect(tab.locator("#estimate")).to_have_js_property("naturalWidth", 30)
    expect(tab.locator("#spectrum path.estimated")).to_have_count(1)
    with tab.expect_response("**/spectrum?*line=32*") as answer:
        click_pixel(tab.locator("#estimate"), 2, 3, estimate.shape)
    assert answer.value.json()["estimate"] == estimate[2, 3].tolist()
    assert answer.value.json()["values"] == long[32, 93].tolist()

    expect(tab.locator("#fields")).to_contain_text(MARKUP)
    (out / f"{MARKUP}.clk").write_bytes(thinned(encode(long), [3, 0, 1, 3, 3]))
    tab.get_by_role("button", name=MARKUP).click()
    expect(tab.locator("#name")).to_have_text(MARKUP)
    expect(tab.locator("#coverage .none")).to_have_attribute(
        "title", "lines 64:128: no preview, observations, residual"
    )
    expect(tab.locator("#facts")).to_contain_text("64 lines short of a layer · 64 lines missing")
    assert tab.title() == "cubelink station" and not tab.locator("img[src=x]").count()

    station.kill()  # and its page does not outlive it
    expect(tab.locator("#offline")).to_be_visible()


@pytest.mark.parametrize("clock", ["real", "simulated"])
def test_simulate_shows_the_links_losses_until_it_is_stopped(started, make_envi, long, clock):
    link = "--loss", 0.2, "--seed", 1, "--fragment-size", 2000, "--delay", 0.005, "--clock", clock
    simulator, said = started("simulate", make_envi(long), "--out", "run", "--web-port", 0, *link)
    url = said()
    said("The page stays up")
    figures = dict(line.rsplit(" ", 1) for line in get(url, "/metrics").splitlines() if line[0] != "#")

    def of_link(name):
        return float(figures[f'cubelink_{name}{{station="station"}}'])

    assert figures['cubelink_scene_complete{scene="scene"}'] == "1.0"
    size = float(figures['cubelink_scene_bytes{scene="scene"}'])
    assert of_link("link_received_bytes_total") >= size > of_link("link_resent_bytes_total") > 0.1 * size
    assert of_link("link_polls_sent_total") > of_link("link_polls_heard_total") > 0
    assert of_link("onboard_bytes") == 0
    simulator.send_signal(signal.SIGINT)
    assert simulator.wait() == 0


def test_a_port_that_is_taken(command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = command("receive", "--out", "out", "--bind", "tcp://127.0.0.1:*", "--web-port", port, status=1)
    assert "--web-port" in done.stderr

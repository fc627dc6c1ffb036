import http.client
import re
import signal
import socket
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

from cubelink.onboard import encode

MARKUP = "<img src=x onerror=document.title='run'>"
FIELDS = f"wavelength = {{460, 500, 550, 600, 650, 700}}\ndescription = {{{MARKUP}}}\n"


def get(url, path):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=300)
    connection.request("GET", path)
    return connection.getresponse().read().decode()


def downloaded(tab, link):
    with tab.expect_download() as download:
        tab.get_by_role("link", name=link).click()
    return download.value.path().read_bytes()


def click_pixel(image, line, sample, shape):
    box = image.bounding_box()
    image.click(
        position={"x": box["width"] * (sample + 0.5) / shape[1], "y": box["height"] * (line + 0.5) / shape[0]}
    )


def test_a_downlink_in_a_browser(tmp_path, out, station, command, make_envi, thinned, tab, long):
    ground = station("--web-port", 0)
    tab.goto(ground.page)
    expect(tab.locator("#links")).to_contain_text("waiting")
    command("send", make_envi(long, "field", fields=FIELDS), "--to", ground.address, "--spool", "spool")
    expect(tab.locator("#facts")).to_contain_text("6 bands, uint16 · lossless, ratio")
    expect(tab.locator("#links")).to_contain_text("0 scenes")
    expect(tab.locator("#quicklook")).to_have_js_property("naturalHeight", 290)

    expect(tab.locator("#red")).to_have_value("4")
    with tab.expect_response(
        lambda response: "quicklook.png" in response.url and "red=1" in response.url
    ) as drawn:
        tab.select_option("#red", label="1: 500 nm")
    assert drawn.value.ok
    click_pixel(tab.locator("#quicklook"), 40, 100, long.shape)
    expect(tab.locator("#spectrum-title")).to_have_text("Line 40, sample 100")
    tab.keyboard.press("ArrowRight")
    expect(tab.locator("#spectrum-title")).to_have_text("Line 40, sample 101")
    chart, legend = tab.locator(".u-over").first, tab.locator(".u-legend").first
    width = chart.bounding_box()["width"]
    chart.hover(position={"x": 2, "y": 50})
    expect(legend.locator(".u-value")).to_have_text(["460", str(long[40, 101, 0])])
    chart.drag_to(
        chart, source_position={"x": 0.55 * width, "y": 50}, target_position={"x": width - 2, "y": 50}
    )
    chart.hover(position={"x": 2, "y": 50})
    expect(legend.locator(".u-value")).to_have_text(["600", str(long[40, 101, 3])])
    assert f"measured,3,600,{long[40, 101, 3]}," in downloaded(tab, "CSV").decode().split()

    assert downloaded(tab, "field.img") == (tmp_path / "field.img").read_bytes()
    tab.route("**/files?*", lambda route: route.abort())  # so that the click comes before the list follows
    (out / "field.img").unlink()
    tab.get_by_role("link", name="field.img").click()
    expect(tab.locator("#gone")).to_have_text("field.img is no longer in the folder.")
    tab.unroute("**/files?*")
    expect(tab.locator("#files a")).to_have_text(["field.clk", "field.hdr"])

    estimate = np.arange(20 * 30 * 6, dtype="<f4").reshape(20, 30, 6)
    narrow = "wavelength = {500, 510, 520, 530, 540, 550}\ncubelink offset = {30, 90}"
    make_envi(estimate, "out/frames/field.frame-1", fields=narrow)
    expect(tab.locator("#estimate")).to_have_js_property("naturalWidth", 30)
    click_pixel(tab.locator("#estimate"), 2, 3, estimate.shape)
    expect(tab.locator("#spectrum-title")).to_have_text("Line 32, sample 93")
    chart = tab.locator(".u-over").nth(1)
    chart.hover(position={"x": chart.bounding_box()["width"] - 2, "y": 50})
    values = tab.locator(".u-legend").nth(1).locator(".u-value")
    expect(values).to_have_text(["550", str(long[32, 93, 2]), f"{estimate[2, 3, 5]:g}"])

    expect(tab.locator("#fields")).to_contain_text(MARKUP)
    (out / f"{MARKUP}.clk").write_bytes(thinned(encode(long), [3, 0, 1, 3, 3]))
    expect(tab.get_by_role("button", name=MARKUP)).to_be_visible()
    tab.reload()  # the older scene stays, with its pixel
    expect(tab.locator("#spectrum-title")).to_have_text("Line 32, sample 93")
    tab.fill("#find", "img src")
    expect(tab.locator("#scenes li")).to_have_count(1)
    expect(tab.locator("#name")).to_have_text("field")
    tab.get_by_role("button", name=MARKUP).click()
    expect(tab.locator("#name")).to_have_text(MARKUP)
    expect(tab.locator("#gaps li")).to_have_text(
        ["lines 64:128: missing", "lines 128:192: no observations, residual"]
    )
    expect(tab.locator("#facts")).to_contain_text("64 lines short of a layer · 64 lines missing")
    assert tab.title().startswith(MARKUP) and not tab.locator("img[src=x]").count()

    ground.kill()  # and its page does not outlive it
    expect(tab.locator("#offline")).to_be_visible()


@pytest.mark.parametrize("clock", ["real", "simulated"])
def test_simulate_shows_the_links_losses_until_it_is_stopped(start, make_envi, long, clock):
    link = "--loss", 0.2, "--seed", 1, "--fragment-size", 2000, "--delay", 0.005, "--clock", clock
    simulator = start("simulate", make_envi(long), "--out", "run", "--web-port", 0, *link)
    simulator.says("The page stays up")
    url = re.search(r"http://\S+", simulator.output)[0]
    figures = dict(line.rsplit(" ", 1) for line in get(url, "/metrics").splitlines() if line[0] != "#")

    def of_link(name):
        return float(figures[f'cubelink_{name}{{station="station"}}'])

    assert figures['cubelink_scene_complete{scene="scene"}'] == "1.0"
    size = float(figures['cubelink_scene_bytes{scene="scene"}'])
    assert of_link("link_received_bytes_total") >= size > of_link("link_resent_bytes_total") > 0.1 * size
    assert of_link("link_polls_sent_total") > of_link("link_polls_heard_total") > 0
    assert of_link("onboard_bytes") == 0
    simulator.send_signal(signal.SIGINT)
    simulator.ends()


def test_a_port_that_is_taken(command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = command("receive", "--out", "out", "--bind", "tcp://127.0.0.1:*", "--web-port", port, status=1)
    assert "--web-port" in done.stderr

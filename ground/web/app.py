"""The page's routes. All of them only read."""

import io
from contextlib import suppress
from typing import Any

import msgspec
import prometheus_client
from flask import Flask, Response, abort, request, send_file

from ...common.container.packets import MAX_LAYERS
from ...common.errors import CubelinkError, OptionError
from ..publish.frames import is_estimate
from .catalogue import Catalogue
from .curves import Curve, csv_of
from .estimates import Estimate
from .launch import HOST
from .metrics import StationCollector
from .view import View

_PATIENCE_SECONDS = 0.5  # so that the link's figures go on while a large folder is first read
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def create_app(catalogue: Catalogue) -> Flask:
    app = Flask(__name__, static_folder="data", static_url_path="/static")
    # Any other name is that of a site which has pointed itself at this machine to read it through a browser.
    app.config["TRUSTED_HOSTS"] = [HOST, "localhost"]
    registry = prometheus_client.CollectorRegistry()
    registry.register(StationCollector(catalogue))

    def view() -> View:
        return catalogue.view(request.args["scene"]) or abort(404)

    def estimate() -> Estimate:
        files = catalogue.files(request.args["scene"])
        header = files.get(request.args["file"])
        return Estimate(header, list(files.values())) if header and is_estimate(header) else abort(404)

    def curves() -> list[Curve]:
        """Of a pixel `on` the scene or on an estimate, and of the one that lies there in the other."""
        pixel = _whole_number("line"), _whole_number("sample")
        is_on_estimate = request.args.get("on") == "estimate"
        chosen = estimate() if request.args.get("file") else None
        other = chosen.across(pixel, is_on_estimate) if chosen else None
        in_scene, in_frame = (other, pixel) if is_on_estimate else (pixel, other)
        measured = view().curve(*in_scene, _layers()) if in_scene else None
        return list(filter(None, [measured, chosen.curve(*in_frame) if chosen and in_frame else None]))

    @app.before_request
    def refuse_other_sites() -> None:
        if (
            request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
            and request.path != "/"
        ):
            abort(403)

    @app.after_request
    def harden(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(CubelinkError)
    def explain(error: CubelinkError) -> Response:
        return Response(
            ascii(str(error)), 400 if isinstance(error, OptionError) else 409, mimetype="text/plain"
        )

    @app.errorhandler(FileNotFoundError)
    def excuse(error: FileNotFoundError) -> Response:
        return Response("the file was being replaced", 409, mimetype="text/plain")

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/metrics")
    def metrics() -> Response:
        encode, kind = prometheus_client.exposition.choose_encoder(request.headers.get("Accept", ""))
        return Response(encode(registry), content_type=kind)

    @app.get("/status")
    def status() -> Response:
        return _json(
            catalogue.status(request.args.get("find", ""), request.args.get("scene", ""), _PATIENCE_SECONDS)
        )

    @app.get("/scene")
    def scene() -> Response:
        files = catalogue.files(request.args["scene"])
        estimates = []
        for name, path in files.items():
            with suppress(CubelinkError):  # a bad estimate does not hide its scene
                if is_estimate(path):
                    estimates.append({"file": name, **Estimate(path, list(files.values())).details()})
        return _json(view().details() | {"estimates": estimates})

    @app.get("/files")
    def files() -> Response:
        found = catalogue.files(request.args["scene"])
        return _json([[name, path.stat().st_size] for name, path in found.items()])

    @app.get("/quicklook.png")
    def quicklook() -> Response:
        bands = [_whole_number(colour) for colour in ("red", "green", "blue")]
        return _png(view().quicklook(bands, _layers(), request.args.get("mask") == "1"))

    @app.get("/thumbnail.png")
    def thumbnail() -> Response:
        return _png(view().thumbnail())

    @app.get("/estimate.png")
    def estimate_quicklook() -> Response:
        return _png(estimate().quicklook())

    @app.get("/spectrum")
    def spectrum() -> Response:
        return _json(curves())

    @app.get("/spectrum.csv")
    def spectrum_table() -> Response:
        table = io.BytesIO(csv_of(curves()).encode())
        name = f"{request.args['scene']}-line-{_whole_number('line')}-sample-{_whole_number('sample')}.csv"
        return send_file(table, "text/csv", as_attachment=True, download_name=name)

    @app.get("/download")
    def download() -> Response:
        path = catalogue.files(request.args["scene"]).get(request.args["file"])
        if not path:
            abort(404, "The output folder has no such file of this scene. It may have been moved.")
        return send_file(path, "application/octet-stream", as_attachment=True)

    return app


def _whole_number(name: str) -> int:
    number = request.args.get(name, type=int)
    return abort(400) if number is None else number


def _layers() -> int:
    return request.args.get("layers", MAX_LAYERS, type=int)


def _json(value: Any) -> Response:
    return Response(msgspec.json.encode(value), mimetype="application/json")


def _png(image: bytes) -> Response:
    return Response(image, mimetype="image/png")

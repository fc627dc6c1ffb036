"""The page's routes. All of them only read."""

from contextlib import suppress
from typing import Any

import msgspec
import prometheus_client
from flask import Flask, Response, abort, request, send_file

from ...common.errors import CubelinkError, OptionError
from .catalogue import Catalogue
from .estimates import Estimate, is_estimate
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


def create_app(shelf: Catalogue) -> Flask:
    app = Flask(__name__, static_folder="data", static_url_path="/static")
    # Any other name is that of a site which has pointed itself at this machine to read it through a browser.
    app.config["TRUSTED_HOSTS"] = [HOST, "localhost"]
    registry = prometheus_client.CollectorRegistry()
    registry.register(StationCollector(shelf))

    def view() -> View:
        return shelf.view(request.args["scene"]) or abort(404)

    def estimate() -> Estimate:
        files = shelf.files(request.args["scene"])
        header = files.get(request.args["file"])
        return Estimate(header, list(files.values())) if header and is_estimate(header) else abort(404)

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
        return _json(shelf.status(request.args.get("find", ""), _PATIENCE_SECONDS))

    @app.get("/scene")
    def scene() -> Response:
        files = shelf.files(request.args["scene"])
        sizes = [[name, path.stat().st_size] for name, path in files.items()]
        estimates = []
        for name, path in files.items():
            with suppress(CubelinkError):  # a bad estimate does not hide its scene
                if is_estimate(path):
                    estimates.append({"file": name, **Estimate(path, list(files.values())).details()})
        return _json(view().details() | {"files": sizes, "estimates": estimates})

    @app.get("/quicklook.png")
    def quicklook() -> Response:
        return _png(view().quicklook([_whole_number(colour) for colour in ("red", "green", "blue")]))

    @app.get("/thumbnail.png")
    def thumbnail() -> Response:
        return _png(view().thumbnail())

    @app.get("/estimate.png")
    def estimate_quicklook() -> Response:
        return _png(estimate().quicklook())

    @app.get("/spectrum")
    def spectrum() -> Response:
        line, sample = _whole_number("line"), _whole_number("sample")
        estimated = estimate().spectrum(line, sample).tolist() if request.args.get("file") else []
        return _json(view().spectrum(line, sample) | {"estimate": estimated})

    @app.get("/download")
    def download() -> Response:
        path = shelf.files(request.args["scene"]).get(request.args["file"]) or abort(404)
        return send_file(path, "application/octet-stream", as_attachment=True)

    return app


def _whole_number(name: str) -> int:
    number = request.args.get(name, type=int)
    return abort(400) if number is None else number


def _json(value: Any) -> Response:
    return Response(msgspec.json.encode(value), mimetype="application/json")


def _png(image: bytes) -> Response:
    return Response(image, mimetype="image/png")

"""The page's process. It is given a socket, a folder for figures, the output folder, and each station's."""

import logging
import os
import shutil
import socket
import sys
import threading
from pathlib import Path

import waitress
from threadpoolctl import threadpool_limits

from .app import create_app
from .catalogue import Catalogue
from .launch import figure_files

_NICENESS = 10  # a tenth of a busy core: reception goes first, and yet the page is never starved
_THREADS = 8  # more than a browser's connections, so that figures never queue behind pictures


def main(descriptor: str, *paths: str) -> None:
    scratch, out, *folders = map(Path, paths)
    threadpool_limits(1)
    os.nice(_NICENESS)  # threads started from here on inherit it
    logging.getLogger("waitress").setLevel(logging.ERROR)
    app = create_app(Catalogue(out, dict(zip(folders, figure_files(scratch, len(folders)), strict=True))))
    options = dict(sockets=[socket.socket(fileno=int(descriptor))], threads=_THREADS, max_request_body_size=1)
    threading.Thread(target=waitress.serve, args=[app], kwargs=options, daemon=True).start()
    sys.stdin.read()
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)  # without waiting for a decoder


if __name__ == "__main__":
    main(*sys.argv[1:])

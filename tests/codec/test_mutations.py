import json
import os
import subprocess
import sys
from pathlib import Path

CHECKED = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "1"}  # which compiles sooner


def python(*arguments):
    return subprocess.run(
        [sys.executable, *arguments], env=CHECKED, capture_output=True, text=True, timeout=400
    )


def test_any_mutation_gives_a_cube_or_a_clean_error():
    done = python("-W", "error", Path(__file__).with_name("mutate.py"), "8000")
    assert done.returncode == 0, done.stderr[-2000:]
    outcomes = json.loads(done.stdout)
    assert outcomes["decoded"] > 200
    assert sum(count for text, count in outcomes.items() if "coded words" in text) > 200


def test_bounds_checking_sees_vectors():
    done = python(
        "-c",
        "import numpy as np; from cubelink.common.kernels.statistics import survey;"
        "survey(np.zeros(31), 1.0, 1.0, 1.0, np.zeros(2, 'u2'))",
    )
    assert "IndexError: a vector is out of bounds" in done.stderr

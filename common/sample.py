"""The cube that the package ships."""

from pathlib import Path


def sample_path() -> Path:
    """The ENVI header of AVIRIS Indian Pines, 145 x 145 x 200. Its description holds the credit."""
    return Path(__file__).with_name("data") / "indian-pines.hdr"

"""The satellite's side: encode and send."""

from .encoder.pipeline import encode, encode_packets
from .settings import Settings

__all__ = ["Settings", "encode", "encode_packets"]

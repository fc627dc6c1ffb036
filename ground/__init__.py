"""The station's side: receive and decode."""

from .decoder.stream import Stream, decode

__all__ = ["Stream", "decode"]

"""The station's side: receive and decode."""

from .stream import Stream, decode

__all__ = ["Stream", "decode"]

"""The types of bytes in memory."""

import mmap

Bytes = bytes | bytearray | memoryview
Buffer = bytes | bytearray | mmap.mmap

"""The stream's framing and headers. It needs no numba, and never looks at coded samples."""

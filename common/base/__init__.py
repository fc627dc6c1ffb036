"""Plumbing that knows nothing of cubes: files, threads, logs and units. Any package may use it."""

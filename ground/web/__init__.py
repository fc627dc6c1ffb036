"""A station's live page. It is served by a process of its own, which `launch.serving` starts."""

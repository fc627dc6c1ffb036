"""Pictures and reports of those measures."""

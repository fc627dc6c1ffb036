"""The link's messages, without any socket."""

"""The link's ZeroMQ sockets, addresses and keys."""

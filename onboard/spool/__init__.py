"""Packets that wait on the disk until the ground holds them."""

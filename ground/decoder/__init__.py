"""Packets in, a cube out. Start at stream.py."""

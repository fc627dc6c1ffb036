"""Throughput on this machine: of the codec, of its peers, and of the link."""

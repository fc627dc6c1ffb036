"""Receiving as a state machine, and the store that keeps what arrived."""

"""What to send next and how fast, as a state machine without sockets or clocks."""

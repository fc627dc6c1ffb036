"""The sender as a process: on sockets and the real clock, or on the simulator's."""

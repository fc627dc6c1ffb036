"""The station as a process, on sockets and the real clock."""

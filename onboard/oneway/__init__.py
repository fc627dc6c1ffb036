"""The one-way link's onboard side, without sockets or clocks: the spool into blocks, and receipts in."""

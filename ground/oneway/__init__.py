"""The one-way link's ground side, without sockets or clocks: symbols into the store, and receipts out."""

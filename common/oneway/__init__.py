"""The one-way link's formats: space packets, erasure-coded blocks and receipts. See docs/oneway.md."""

"""The numba kernels. Whatever the decoder runs gives the same bits on every processor.

That holds because floats are only added, multiplied, divided and fused in an order that the source fixes:
no kernel uses `fastmath`.
"""

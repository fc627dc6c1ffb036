"""How a camera turns spectra into a frame. It needs no PyTorch."""

"""The back end of `torch.compile`: Inductor, with kernels of ours around the pads."""

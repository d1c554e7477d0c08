"""Padding operators for TE that are right at every width and size."""

from padsched.ops._pad import pad
from padsched.ops._pad_grad import pad_grad

__all__ = ["pad", "pad_grad"]

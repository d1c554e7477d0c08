"""The cut around a library's convolution. It needs only torch, and works on any device.

The library pads with zeros for nothing. Its outputs are wrong only at the **rim**, whose windows
reach the **halo**, which is what the pad adds. So the rim is computed again, from thin **strips**.
"""

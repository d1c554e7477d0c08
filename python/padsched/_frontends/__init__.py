"""Turns a framework's graph into Relax, with its sizes, slices and pads kept as what they are."""

"""The back end's constants for speed, each with its reason. No value of a result depends on one."""

from typing import Any

# A region's build takes time in proportion to these.
MOST_WINDOWS = 3
MOST_PADS = 16
MOST_CALLS = 160
# Inductor runs a longer reduction well. A short one is over an image's channels.
MOST_WINDOW_TERMS = 1024
MOST_OTHER_TERMS = 4
# With so few filters or channels in a group, oneDNN cannot fill its vectors or its tiles.
FEW_FILTERS = 8
# With channels last and this many of them, it fills them in a depthwise filter too. Ours is then
# ahead only by the pad's copy, which a small window of wide floats does not outweigh.
MANY_CHANNELS = 16
MOST_TAPS_OF_MANY_CHANNELS = 9
# With channels first, the library turns them around itself. Shorter rows do not fill our vectors.
SHORTEST_ROW = 14
# With more, the arithmetic outweighs the pad's copy in either layout.
MOST_TAPS_OF_FIRST_CHANNELS = 512
# Inductor computes fewer elements in less time than a call of ours takes.
FEWEST_ELEMENTS = 128
# In passes over a convolution's input. A pad that Inductor joins with its producer costs that
# the chance to work in place. A pad's gradient is a sum of masked loads.
PASSES_IF_JOINED = 0.5
PASSES_TO_FOLD = 3
# The cut needs less memory, and may cost this share of a convolution's time for that.
TIME_FOR_MEMORY = 0.025


def may_rewrite(tensor: Any, measures: bool) -> bool:
    """These constants come from CPUs. On a GPU, only a measurement changes Inductor's graph."""
    return measures or tensor.device.type in ("cpu", "meta")


def is_dense(filters: int, channels: int, taps: int) -> bool:
    """Of one group. It repeats the library's `IsDenseConvolution`, which needs TVM to load."""
    return filters >= 4 or (channels > 1 and channels * taps > 36)


def reason_for_library(
    filters: int, channels: int, taps: int, is_narrow: bool, has_deep_pixels: bool = False
) -> str | None:
    """Why a convolution is left to torch's library, if it is."""
    if not is_dense(filters, channels, taps):
        is_left = has_deep_pixels and (is_narrow or taps > MOST_TAPS_OF_MANY_CHANNELS)
        return "with many channels last, it is as fast in torch's library" if is_left else None
    if is_narrow:
        return "a dense convolution of 16-bit floats is faster in torch's library"
    return "a wide convolution is as fast in torch's library" if filters > FEW_FILTERS else None

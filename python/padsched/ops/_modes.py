"""The names of the modes, ours and those of other libraries."""

from collections.abc import Sequence

from padsched.ops._arguments import is_sequence

_MODES = {
    "constant": "constant",
    "zeros": "constant",
    "replicate": "replicate",
    "edge": "replicate",
    "reflect": "reflect",
    "symmetric": "symmetric",
    "circular": "circular",
    "wrap": "circular",
}
# These are not accepted, as both libraries also have a "reflect", which is not ours.
_SCIPY = {
    "nearest": "replicate",
    "mirror": "reflect",
    "grid-constant": "constant",
    "grid-mirror": "symmetric",
    "grid-wrap": "circular",
}
# In the order of their numbers.
_OPENCV = {
    "border_constant": "constant",
    "border_replicate": "replicate",
    "border_reflect": "symmetric",
    "border_wrap": "circular",
    "border_reflect_101": "reflect",
    "border_reflect101": "reflect",
    "border_default": "reflect",
}
_OPENCV_NUMBERS = dict(zip("01234", _OPENCV, strict=False))


def _equivalent(name: object) -> str:
    text = str(name).lower().removeprefix("cv2.").removeprefix("cv::")
    if text in _SCIPY:
        return f"scipy's {text!r} is {_SCIPY[text]!r} here. "
    for border in (_OPENCV_NUMBERS.get(text), text, f"border_{text}"):
        if border in _OPENCV:
            return f"OpenCV's {border.upper()} is {_OPENCV[border]!r} here. "
    return ""


def is_odd(reflect_type: str, modes: Sequence[str]) -> bool:
    if reflect_type not in ("even", "odd"):
        raise ValueError(f"unknown reflect_type {reflect_type!r}. Expected 'even' or 'odd'")
    if reflect_type == "odd" and not {"reflect", "symmetric"} & set(modes):
        raise ValueError("reflect_type 'odd' needs an axis of mode 'reflect' or 'symmetric'")
    return reflect_type == "odd"


def parse_modes(mode: str | Sequence[str], rank: int) -> list[str]:
    """The canonical name of each axis's mode."""
    names = list(mode) if is_sequence(mode) else [mode]
    for name in names:
        if not isinstance(name, str) or name.lower() not in _MODES:
            raise ValueError(
                f"unknown pad mode {name!r}. {_equivalent(name)}Modes: {', '.join(_MODES)}"
            )
    modes = [_MODES[str(name).lower()] for name in names]
    if not is_sequence(mode):
        return modes * rank
    if len(modes) != rank:
        raise ValueError(f"mode is given for {len(modes)} axes, but the input has rank {rank}")
    return modes

"""The registry of suites. A new suite is a module that defines `SUITE`, and a line here."""

from importlib import import_module

from bench.spec import Suite

_MODULES = [
    "pads",
    "stencils",
    "chains",
    "policies",
    "model_pads",
    "model_image",
    "models",
    "model_depth",
    "convolutions",
    "real_models",
    "kornia",
    "third_party",
    "gradients",
    "planes",
]

SUITES: dict[str, Suite] = {name: import_module(f"{__name__}.{name}").SUITE for name in _MODULES}

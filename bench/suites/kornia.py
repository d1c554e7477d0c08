"""kornia's filters, raced as the other third-party models are."""

from bench.spec import Target
from bench.suites.third_party import suite_of

_IMAGE = (1, 3, 512, 512)
_FILTERS = ["Gaussian blur", "box blur", "unsharp mask", "Sobel", "Laplacian", "pyramid"]

SUITE = suite_of(
    "kornia",
    {**dict.fromkeys(_FILTERS, _IMAGE), "SSIM": (1, 6, 512, 512)},
    Target("3x the speed of the default back end", "padsched", ("torch.compile",), 1 / 3),
)

"""Filters and PDE steps as torch's users write them, each a function of one tensor."""

from collections.abc import Callable

import torch
import torch.nn.functional as F

Filter = Callable[[torch.Tensor], torch.Tensor]


def _laplacian(u: torch.Tensor) -> torch.Tensor:
    return u.roll(1, -1) + u.roll(-1, -1) + u.roll(1, -2) + u.roll(-1, -2) - 4 * u


def _gray_scott(fields: torch.Tensor) -> torch.Tensor:
    u, v = fields[:, 0], fields[:, 1]
    reaction = u * v * v
    new_u = u + 0.2 * _laplacian(u) - reaction + 0.03 * (1 - u)
    return torch.stack([new_u, v + 0.1 * _laplacian(v) + reaction - 0.09 * v], 1)


def _insulated_heat(u: torch.Tensor) -> torch.Tensor:
    p = F.pad(u, (1, 1, 1, 1), "replicate")
    around = p[..., 2:, 1:-1] + p[..., :-2, 1:-1] + p[..., 1:-1, 2:] + p[..., 1:-1, :-2]
    return u + 0.1 * (around - 4 * u)


def _globe_smoothing(x: torch.Tensor) -> torch.Tensor:
    turned = x.roll(x.shape[-1] // 2, -1)
    x = torch.cat([turned[..., :2, :].flip(-2), x, turned[..., -2:, :].flip(-2)], -2)
    return F.avg_pool2d(F.pad(x, (2, 2, 0, 0), "circular"), 5, 1)


def _symmetric_box(x: torch.Tensor) -> torch.Tensor:
    for axis in (-2, -1):
        edges = x.narrow(axis, 0, 1), x.narrow(axis, -1, 1)
        x = torch.cat([edges[0].flip(axis), x, edges[1].flip(axis)], axis)
    return F.avg_pool2d(x, 3, 1)


def filters() -> dict[str, Filter]:
    import kornia
    from kornia.filters import bilateral_blur, box_blur, gaussian_blur2d, laplacian, unsharp_mask

    square = torch.ones(5, 5)
    return {
        "Gaussian blur": lambda x: gaussian_blur2d(x, (5, 5), (1.5, 1.5)),
        "box blur": lambda x: box_blur(x, (5, 5)),
        "unsharp mask": lambda x: unsharp_mask(x, (5, 5), (1.5, 1.5)),
        "Sobel": kornia.filters.sobel,
        "Laplacian": lambda x: laplacian(x, 5),
        "pyramid": lambda x: kornia.geometry.transform.build_pyramid(x, 4)[-1],
        "SSIM": lambda x: kornia.metrics.ssim(x[:, :3], x[:, 3:], 11),
        "bilateral": lambda x: bilateral_blur(x, (3, 3), 0.1, (1.5, 1.5)),
        "dilation": lambda x: kornia.morphology.dilation(x, square),
        "max pool": lambda x: F.max_pool2d(F.pad(x, (1, 1, 1, 1), "replicate"), 3, 1),
        "symmetric box": _symmetric_box,
        "globe smoothing": _globe_smoothing,
        "periodic heat": lambda u: u + 0.1 * _laplacian(u),
        "insulated heat": _insulated_heat,
        "Gray-Scott": _gray_scott,
    }

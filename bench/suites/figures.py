"""The figures that the docs give for each suite. Each is a goal without limits."""

from bench.spec import Goal
from bench.suites import boundaries, build, convolutions, models, pads, policies, stencils, tuning


def _against(title: str, baselines: tuple[str, ...], *subjects: str) -> list[Goal]:
    """`title` has a place for the subject's name."""
    return [Goal(title.format(subject), subject, baselines) for subject in subjects]


def _ours(title: str, *baselines: str, groups: tuple[str, ...] = ()) -> Goal:
    return Goal(title, "padsched", baselines, groups=groups)


_PAD_RIVALS = ("TVM loop_partition", "TVM parallel+vectorized", *pads.LIBRARIES)
_STENCIL_RIVALS = ("Halide", "TVM pad stored", "TVM pad inlined", "torch", "OpenCV")
_FASTER_RIVAL = convolutions.FASTEST_RIVALS
_BUILDS = {"Kernels": build.KERNELS, "Models": ("model",)}

FIGURES = {
    "pads": _against("{} / copy", pads.COPIES, *pads.SUBJECTS, *_PAD_RIVALS),
    "stencils": [
        *_against("{} / floor", stencils.FLOORS, "padsched", *_STENCIL_RIVALS),
        *(
            Goal(f"{', '.join(pair).upper()} / AUTO", name, ("padsched",), groups=("2-D",))
            for name, pair in stencils.POLICIES.items()
        ),
        Goal("AUTO: code, kB", "padsched", groups=("2-D",), metric="code_kb"),
        Goal("ALWAYS, ALWAYS: code, kB", "padsched always/always", metric="code_kb"),
    ],
    "policies": [Goal("`policies`: padsched's AUTO / best fixed", "auto/auto", policies.FIXED)],
    "chains": [_ours("padsched / Halide", "Halide")],
    "kernels": [_ours(f"`kernels`: padsched / {name}", name) for name in ("Halide", "stock TVM")],
    "gradients": _against("`gradients`: {} / copy", pads.COPIES, "padsched", "torch"),
    "planes": [
        _ours(f"`planes`: padsched's {group} / copy", *pads.COPIES, groups=(group,))
        for group in ("pad", "gradient")
    ],
    "convolutions": [_ours("`convolutions`: padsched / faster rival", *_FASTER_RIVAL)],
    "real_models": [_ours("`real_models`: padsched / faster rival", *_FASTER_RIVAL)],
    "model_image": [_ours("`model_image`: padsched / stock TVM", "stock TVM")],
    "models": [_ours("`models`: padsched / zero padding", models.ZEROS)],
    **{
        name: [
            _ours(f"`{name}`, {group}: padsched / Inductor", "Inductor", groups=(group,))
            for group in ("inference", "training")
        ]
        for name in ("filters", "third_party")
    },
    "first_calls": [
        Goal(f"{cache}: {name}, s", "padsched", metric=f"{name}_{key}_s")
        for key, cache in (("cold", "Empty cache"), ("warm", "Second process"))
        for name in ("Inductor", "padsched")
    ],
    "boundaries": [
        Goal(f"{title}, {group}: {name}", name, boundaries.FLOORS, groups=(group,), metric=metric)
        for title, (metric, groups, *_) in boundaries.QUANTITIES.items()
        for group in groups
        for name in ("padsched", *boundaries.RIVALS)
    ],
    "tuning": [
        _ours(f"padsched's tuner / {title}", name, groups=tuning.MEMORY_BOUND)
        for name, title in (("stock", "stock tuner"), ("optimize", "`optimize`"))
    ],
    "build": [
        Goal(f"{title}: {subject}, s", subject, groups=groups)
        for title, groups in _BUILDS.items()
        for subject in ("stock TVM", "padsched")
    ],
}

# The chart has the figures whose "suite: title" matches.
CHARTED = "^pads|/ floor"

# For the README. A title in braces stands for that figure on one thread, static / symbolic.
HEADLINE = """\
| | A pad alone: time relative to a copy | A pad and a filter: time relative to the filter on an \
input padded beforehand |
|---|---|---|
| **padsched** | **{padsched / copy}** | **{padsched / floor}** |
| TVM, cut by hand with `loop_partition` | {TVM loop_partition / copy} / refuses symbolic sizes \
| not measured |
| TVM, scheduled but not cut | {TVM parallel+vectorized / copy} | {TVM pad stored / floor} |
| Halide | {Halide / copy} | {Halide / floor} |

Through `torch.compile`, filters and PDE steps of static size take \
**{`filters`, inference: padsched / Inductor}** the time of torch's default back end.
Against the faster of torch and onnxruntime, padded dense convolutions take \
**{`convolutions`: padsched / faster rival}** the time,
and whole convolutional models {`real_models`: padsched / faster rival}.
"""

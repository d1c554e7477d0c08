"""An image pipeline, which has no dense convolution to hide what its pads cost."""

from dataclasses import replace

from bench.spec import Ceiling, Target
from bench.suites import models

SUITE = replace(
    models.SUITE,
    name="model_image",
    problems=[
        models.Model(
            "image pipeline 1x3x540x960", "image", 3, (1, 3, 540, 960), "reflect", symbolic
        )
        for symbolic in (False, True)
    ],
    targets=[
        *models.SUITE.targets,
        Target("At least twice as fast as stock TVM", "padsched", ("stock TVM",), worst=0.5),
        Target("Ahead of torch and onnxruntime", "padsched", ("torch", "onnxruntime"), worst=1.0),
    ],
    ceilings=[*models.SUITE.ceilings, Ceiling("No padded buffer", "padsched", "wider_buffers", 0)],
    quick=lambda problem: not problem.symbolic,
)

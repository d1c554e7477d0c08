"""The registry of suites."""

from bench.suites import (
    boundaries,
    build,
    chains,
    convolutions,
    cuda,
    gradients,
    kernels,
    models,
    pads,
    policies,
    stencils,
    third_party,
    tuning,
)

_DEFAULT = [
    pads.SUITE,
    stencils.SUITE,
    chains.SUITE,
    kernels.SUITE,
    policies.SUITE,
    models.LONE_PADS,
    models.IMAGE,
    models.SMALL,
    models.DEEP,
    convolutions.SUITE,
    models.REAL,
    third_party.FILTERS,
    third_party.NETWORKS,
    third_party.FIRST_CALLS,
    boundaries.suite(),
    gradients.SUITE,
    gradients.SMALL_PLANES,
]
DEFAULT_SUITES = [suite.name for suite in _DEFAULT]
SUITES = {suite.name: suite for suite in (*_DEFAULT, tuning.suite(), build.SUITE, cuda.SUITE)}

"""Compiles functions through torch's `padsched` back end, and watches what runs in TVM."""

import logging

import pytest
import torch
from padsched_graph.inductor import libraries
from torch.testing import assert_close


class Watched:
    def __init__(self, caplog):
        self._caplog = caplog

    @staticmethod
    def compile(function, **options):
        return torch.compile(function, backend="padsched", **options)

    def check(self, function, *inputs, dynamic=False, **tolerances):
        """Against eager torch, with its strides."""
        results = self.compile(function, dynamic=dynamic)(*inputs), function(*inputs)
        assert_close(*results, check_stride=True, equal_nan=True, **tolerances)

    def check_training(self, function, *shapes, dynamic=False, parameters=(), **tolerances):
        compiled = self.compile(function, dynamic=dynamic)
        for shape in shapes:
            x = torch.randn(shape, requires_grad=True)
            dy, sources = torch.rand(function(x).shape), [x, *parameters]
            results = [
                (y := f(x), *torch.autograd.grad(y, sources, dy)) for f in (compiled, function)
            ]
            assert_close(*results, **tolerances)

    @property
    def regions(self):
        return [record for record in self._caplog.records if hasattr(record, "pads")]

    @property
    def pads(self):
        return [pad for record in self.regions for pad in record.pads]

    @property
    def fates(self):
        return [pad.fate for pad in self.pads]

    @property
    def text(self):
        return self._caplog.text


@pytest.fixture
def backend(caplog, tmp_path, tmp_path_factory, monkeypatch):
    """Our cache starts empty. Inductor's is shared by the tests, as it takes long to start one."""
    shared = tmp_path_factory.getbasetemp() / "inductor"
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(shared))
    monkeypatch.setattr(libraries, "cache_dir", lambda: str(tmp_path))
    libraries.kernel_for.cache_clear()
    torch.compiler.reset()
    torch.manual_seed(0)
    with caplog.at_level(logging.INFO, "padsched.torch"):
        yield Watched(caplog)

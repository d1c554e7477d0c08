"""Compiles functions through torch's `padsched` back end, and watches what runs in TVM."""

import logging

import pytest
import torch


class Watched:
    def __init__(self, caplog):
        self._caplog = caplog

    @staticmethod
    def compile(function, **options):
        """Untimed, so that every subgraph runs in TVM."""
        return torch.compile(function, backend="padsched", options={"measure": False}, **options)

    @property
    def subgraphs(self):
        return [record for record in self._caplog.records if hasattr(record, "pads")]

    @property
    def fates(self):
        return [pad.fate for record in self.subgraphs for pad in record.pads]


@pytest.fixture
def backend(caplog, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    torch.compiler.reset()
    with caplog.at_level(logging.INFO, "padsched.torch"):
        yield Watched(caplog)

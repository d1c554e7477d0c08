"""Counts the bytes that a step of a torch model needs, on any device."""

from collections.abc import Callable
from itertools import accumulate

import torch


def peak_bytes(step: Callable[[], object], x: torch.Tensor) -> int:
    """The input, and the most that is allocated at once. The libraries' own buffers count."""
    if x.is_cuda:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        step()
        return x.nbytes + torch.cuda.max_memory_allocated() - before
    with torch.profiler.profile(profile_memory=True) as profile:
        step()
    events = (e for e in profile.profiler.kineto_results.events() if e.name() == "[memory]")
    changes = (event.nbytes() for event in sorted(events, key=lambda event: event.start_ns()))
    return x.nbytes + int(max(accumulate(changes)))


def kept_bytes(forward: Callable[[], object]) -> int:
    """For the backward pass. Views of one tensor count once."""
    kept = {}

    def note(tensor: torch.Tensor) -> torch.Tensor:
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        forward()
    return sum(storage.nbytes() for storage in kept.values())

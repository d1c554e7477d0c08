"""Works out the runs of an index tensor that depends on sizes alone."""

import operator
from collections.abc import Callable
from typing import Any

import torch

from padsched_graph.aten import torch_version
from padsched_graph.aten.nodes import constant_of, example_of, name_of
from padsched_graph.aten.torch_version import all_arguments, example_size, holds
from padsched_graph.runs import Run, runs_of_table

_MOST_OPERATIONS = 48
_LONGEST_TABLE = 2**20
_MOST_PERIODS = 4
_SUMS = {"add": (1, 1), "sub": (1, -1), "rsub": (-1, 1)}


class _UnknownError(Exception):
    pass


def _require(test: Any) -> None:
    if not holds(test):
        raise _UnknownError


def _literal(node: Any) -> Any:
    """As in `torch.tensor([1, 2])`. Any other tensor of the graph may change between calls."""
    tensor = operator.attrgetter(node.target)(node.graph.owning_module)
    is_copied = all(name_of(user) == "lift_fresh_copy.default" for user in node.users)
    # One from `torch.from_numpy` is copied in the same way, but its memory is the array's.
    is_real = type(tensor) is torch.Tensor and tensor.device.type != "meta"
    _require(is_copied and is_real and tensor.untyped_storage().resizable())
    return tensor.cpu()


def _table(node: Any, known: dict[Any, Any]) -> Any:
    """By running the calls that make it."""
    if node not in known:
        example, known[node] = example_of(node), None
        is_tensor = isinstance(example, torch.Tensor)
        size = constant_of(example.numel()) if is_tensor else None
        _require(size is not None and size <= _LONGEST_TABLE and len(known) <= _MOST_OPERATIONS)
        if node.op == "get_attr":
            known[node] = _literal(node)
        else:
            _require(torch_version.is_repeatable(node))
            args, kwargs = torch.fx.node.map_arg(
                (node.args, node.kwargs), lambda each: _table(each, known)
            )
            here = {"device": torch.device("cpu")} if "device" in kwargs else {}
            known[node] = node.target(*args, **{**kwargs, **here})
    return known[node]


def _mapped(runs: list[Run], sign: int, offset: Any) -> list[Run]:
    return [Run(sign * run.start + offset, sign * run.step, run.length) for run in runs]


def _split(run: Run, limit: Any, shares_limit: bool) -> list[tuple[Run, bool]]:
    """Its parts, each with whether it is at least `limit`.

    With `shares_limit`, an element at the limit may count as below. It joins the longer part.
    """
    low, high = (run.start, run.last)[:: run.step or 1]
    top = limit if shares_limit else limit - 1
    tests = [(low >= limit, True), (high <= top, False)]
    # A symbolic width may be zero in this call alone, and then the split is still the right guess.
    for decide in (torch_version.is_known, holds):
        for test, is_above in tests:
            if decide(test):
                return [(run, is_above)]
        if run.step and holds(low <= limit) and holds(top <= high):
            break
    else:
        raise _UnknownError
    below = limit - low
    if shares_limit and 2 * example_size(below) >= example_size(run.length):
        below = below + 1
    first = below if run.step > 0 else run.length - below
    rest = Run(run.start + run.step * first, run.step, run.length - first)
    return [(Run(run.start, run.step, first), run.step < 0), (rest, run.step > 0)]


def _below(
    runs: list[Run], limit: Any, change: Callable[[Run], Run], shares_limit: bool = True
) -> list[Run]:
    parts = (part for run in runs for part in _split(run, limit, shares_limit))
    return [run if is_above else change(run) for run, is_above in parts]


def _at_least(runs: list[Run], low: Any) -> list[Run]:
    return _below(runs, low, lambda run: Run(low, 0, run.length))


def _at_most(runs: list[Run], high: Any) -> list[Run]:
    return _mapped(_at_least(_mapped(runs, -1, 0), -high), -1, 0)


def _wrapped(runs: list[Run], size: Any) -> list[Run]:
    """Negative indices count from the end."""
    return _below(runs, 0, lambda run: run._replace(start=run.start + size), shares_limit=False)


def _is_within(runs: list[Run], size: Any) -> bool:
    ends = (end for run in runs for end in (run.start, run.last)[:: run.step or 1][:1])
    lasts = ((run.start, run.last)[:: run.step or 1][1] for run in runs)
    return all(holds(low >= 0) for low in ends) and all(holds(high < size) for high in lasts)


def _remainder(runs: list[Run], size: Any) -> list[Run]:
    _require(size > 0)
    for _ in range(_MOST_PERIODS):
        runs = _mapped(_wrapped(_mapped(_wrapped(runs, size), -1, size - 1), size), -1, size - 1)
        if _is_within(runs, size):
            return runs
    raise _UnknownError


def _number(argument: Any) -> Any:
    """torch spells the start of a roll as a remainder, which hides that it is near an end."""
    value = example_of(argument)
    _require(isinstance(value, int | torch.SymInt))
    if getattr(argument, "target", None) is not operator.mod:
        return value
    dividend, divisor = map(example_of, argument.args)
    if constant_of(divisor) is not None:
        return value
    rest = dividend - example_size(dividend) // example_size(divisor) * divisor
    return rest if holds(rest >= 0) and holds(rest < divisor) else value


def _formula(node: Any, depth: int) -> list[Run]:
    example = example_of(node)
    _require(depth > 0 and isinstance(example, torch.Tensor) and example.dtype == torch.int64)
    _require(example.ndim == 1 and getattr(node.target, "namespace", "") in ("aten", "prims"))
    name, arguments = name_of(node).partition(".")[0], all_arguments(node)
    if name == "iota":
        _require(arguments[2] in (1, -1))
        return [Run(_number(arguments[1]), arguments[2], example.shape[0])]
    if name == "full":
        return [Run(_number(arguments[1]), 0, example.shape[0])]
    if name == "cat":
        return [run for part in arguments[0] for run in _formula(part, depth - 1)]
    if name in _SUMS:
        _require(arguments[2] == 1)
        place = int(not isinstance(example_of(arguments[0]), torch.Tensor))
        sign, other = _SUMS[name][place], _SUMS[name][1 - place] * _number(arguments[1 - place])
        return _mapped(_formula(arguments[place], depth - 1), sign, other)
    runs = _formula(arguments[0], depth - 1)
    if name in ("rev", "flip"):
        return [Run(run.last, -run.step, run.length) for run in reversed(runs)]
    if name in ("clone", "convert_element_type", "neg"):
        return _mapped(runs, -1 if name == "neg" else 1, 0)
    if name == "abs":
        return _below(runs, 0, lambda run: _mapped([run], -1, 0)[0])
    _require(name in ("mul", "clamp_min", "clamp_max", "remainder", "fmod"))
    number = _number(arguments[1])
    if name == "mul":
        _require(constant_of(number) in (1, -1))
        return _mapped(runs, int(number), 0)
    if name == "fmod":
        _require(all(holds(end >= 0) for run in runs for end in (run.start, run.last)))
    return {"clamp_min": _at_least, "clamp_max": _at_most}.get(name, _remainder)(runs, number)


def runs_of_indices(node: Any, size: Any) -> list[Run] | None:
    """On an axis of `size` elements. None if they are not known, or not all within it."""
    example = example_of(node)
    if example.ndim != 1 or example.dtype not in (torch.int64, torch.int32):
        return None
    try:
        with torch_version.real_tensors():
            table = _table(node, {}).numpy().astype("int64")
        known = constant_of(size)
        runs = runs_of_table(table + (table < 0) * (known or 0), known)
    except _UnknownError:
        runs = None
    try:
        runs = _wrapped(runs or _formula(node, _MOST_OPERATIONS), size)
    except _UnknownError:
        return None
    return [run for run in runs if constant_of(run.length) != 0] if _is_within(runs, size) else None

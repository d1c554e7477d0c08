"""The SASS instructions that a thread issues up to its last store. No GPU is needed.

A kernel holds code that ordinary threads never run, such as its fallback for odd sizes. So the
count follows the control flow, from the entry to the kernel's widest stores to global memory.
Code that leads only to narrower stores is left out, and so are loops, where there is a way round.
"""

import graphlib
import re
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.cuda import compiler
from bench.spec import BenchError

ARCH = "sm_90"
_BYTES = 16
_LINE = re.compile(
    r"^(?P<label>\S+):$|/\*[0-9a-f]{4,}\*/\s+(?:@(?P<guard>\S+)\s+)?(?P<op>[\w.]+)(?P<rest>[^;]*);",
    re.MULTILINE,
)
_JUMPS = ("BRA", "BRX", "JMP")
_ENDS = ("EXIT", "RET")

Graph = Mapping[int, Sequence[int]]


@dataclass(frozen=True)
class Issued:
    """Instructions for each 16 bytes that a thread stores, subroutines included.

    `shortest` is the cheapest way to make the stores. `longest` is all code on any way to them,
    which a warp issues if its threads diverge at every branch, and has `calls` calls. With
    `has_loop`, no way avoids the loops, and each counts as one iteration.
    """

    shortest: float
    longest: float
    bytes_stored: int
    calls: int
    has_loop: bool

    def __str__(self) -> str:
        span = "-".join(dict.fromkeys(f"{n:.0f}" for n in (self.shortest, self.longest)))
        return span + " (loop)" * self.has_loop


@dataclass(frozen=True)
class _Instruction:
    guard: str
    name: str
    modifiers: Sequence[str]
    operands: str

    @property
    def stored_bytes(self) -> int:
        if self.name != "STG":
            return 0
        bits = [int(m.lstrip("US")) for m in self.modifiers if re.fullmatch(r"[US]?\d+", m)]
        return bits[0] // 8 if bits else 4

    @property
    def callee(self) -> str | None:
        # ptxas also leaves some loops by a call of a local label, which never returns.
        found = re.search(r"`\((?!\.L)(.+)\)", self.operands)
        return found[1] if self.name == "CALL" and found else None

    @property
    def targets(self) -> list[str]:
        return re.findall(r"\.L\w+", self.operands) if self.name in (*_JUMPS, "CALL") else []

    @property
    def falls_through(self) -> bool:
        if self.guard or (self.name == "BRA" and not self.operands.startswith("`")):
            return True
        return not self.targets and self.name not in _ENDS


def _reachable(graph: Graph, starts: Iterable[int]) -> set[int]:
    seen, stack = set(), list(starts)
    while stack:
        if (node := stack.pop()) not in seen:
            seen.add(node)
            stack += graph.get(node, ())
    return seen


def _reverse(graph: Graph) -> Graph:
    before = defaultdict(list)
    for node, successors in graph.items():
        for successor in successors:
            before[successor].append(node)
    return before


def _between(graph: Graph, start: int, ends: Iterable[int]) -> Graph:
    """The part of `graph` that lies on a way from `start` to one of `ends`."""
    kept = _reachable(graph, [start]) & _reachable(_reverse(graph), ends) & set(graph)
    return {node: [n for n in graph[node] if n in kept] for node in kept}


def _back_edges(graph: Graph, start: int) -> set[tuple[int, int]]:
    """The jumps that close a loop. One to an earlier address need not."""
    found, seen, path = set(), {start}, {start: iter(graph[start])}
    while path:
        node = next(reversed(path))
        if (successor := next(path[node], None)) is None:
            del path[node]
        elif successor in path:
            found.add((node, successor))
        elif successor not in seen:
            seen.add(successor)
            path[successor] = iter(graph[successor])
    return found


def _without_loops(graph: Graph, start: int, ends: Sequence[int]) -> tuple[Graph, bool]:
    """The ways to `ends` that enter no loop, or else all of them, and whether those loop."""
    back, before = _back_edges(graph, start), _reverse(graph)
    looping: set[int] = set()
    for head in {head for _, head in back}:
        looping |= _reachable(graph, [head]) & _reachable(before, [head])
    straight = {node: after for node, after in graph.items() if node not in looping}
    if ways := _between(straight, start, ends):
        return ways, False
    once = {node: [n for n in after if (node, n) not in back] for node, after in graph.items()}
    return _between(once, start, ends), True


class _Code:
    """One kernel of nvdisasm's listing, with its subroutines."""

    def __init__(self, text: str) -> None:
        self.instructions: list[_Instruction] = []
        self.labels: dict[str, int] = {}
        for line in _LINE.finditer(text):
            if line["label"]:
                self.labels[line["label"]] = len(self.instructions)
            else:
                name, *modifiers = line["op"].split(".")
                operands = line["rest"].strip()
                self.instructions.append(_Instruction(line["guard"], name, modifiers, operands))
        self.graph = {
            i: [self.labels[label] for label in one.targets]
            + [i + 1] * (one.falls_through and i + 1 < len(self.instructions))
            for i, one in enumerate(self.instructions)
        }

    def cost(self, node: int) -> tuple[int, int]:
        """The fewest and the most instructions that this one stands for."""
        if (callee := self.instructions[node].callee) not in self.labels:
            return 1, 1
        start = self.labels[callee]
        ends = [n for n in _reachable(self.graph, [start]) if self.instructions[n].name == "RET"]
        ways, _ = _without_loops(self.graph, start, ends)
        _, fewest = self.shortest(ways, ends, 0)
        return 1 + fewest, 1 + sum(self.cost(n)[1] for n in ways)

    def is_alternative(self, store: int) -> bool:
        """Whether the threads that make this store skip the next one."""
        guard = self.instructions[store].guard
        if not guard:
            return False
        opposite = guard[1:] if guard.startswith("!") else f"!{guard}"
        for one in self.instructions[store + 1 :]:
            if one.targets or one.name in _ENDS:
                return one.guard == guard
            if one.stored_bytes and one.guard == opposite:
                return True
            if re.match(rf"(\w+, )?{guard.lstrip('!')}\b", one.operands):  # Sets the guard anew.
                return False
        return False

    def shortest(self, ways: Graph, ends: Sequence[int], width: int) -> tuple[int, int]:
        """The most bytes that a way stores at `ends`, and the fewest instructions to do so."""
        before = _reverse(ways)
        # Bytes count downwards, so that the least pair is the best.
        leaving: dict[int, tuple[int, int]] = {}
        arrivals = []
        for node in graphlib.TopologicalSorter({n: before[n] for n in ways}).static_order():
            stored, issued = min((leaving[n] for n in before[node]), default=(0, 0))
            leaving[node] = stored, issued + self.cost(node)[0]
            if node in ends:
                arrivals.append((stored - width, leaving[node][1]))
                if not self.is_alternative(node):
                    leaving[node] = arrivals[-1]
        stored, issued = min(arrivals)
        return -stored, issued

    def issued(self) -> Issued | None:
        widths = {n: self.instructions[n].stored_bytes for n in _reachable(self.graph, [0])}
        if not (width := max(widths.values())):
            return None
        stores = [node for node in widths if widths[node] == width]
        ways, has_loop = _without_loops(self.graph, 0, stores)
        stored, fewest = self.shortest(ways, stores, width)
        most = sum(self.cost(node)[1] for node in ways)
        calls = sum(self.instructions[node].callee is not None for node in ways)
        return Issued(fewest * _BYTES / stored, most * _BYTES / stored, stored, calls, has_loop)


def count_listing(listing: str) -> dict[str, Issued]:
    """The counts of each kernel in nvdisasm's output that stores to global memory."""
    parts = re.split(r"^\s*\.section\s+\.text\.(\w+).*$", listing, flags=re.MULTILINE)
    counts = {
        name: _Code(text).issued() for name, text in zip(parts[1::2], parts[2::2], strict=True)
    }
    return {name: issued for name, issued in counts.items() if issued}


def _output(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise BenchError(f"{Path(command[0]).name} failed: {done.stderr}")
    return done.stdout


def disassemble(cubin: Path) -> str:
    return _output(compiler.find_tool("nvdisasm"), "--print-code", cubin)


def listing(source: str) -> str:
    """The SASS of CUDA source text, compiled as TVM does."""
    with tempfile.TemporaryDirectory() as folder:
        path, cubin = Path(folder, "kernels.cu"), Path(folder, "kernels.cubin")
        path.write_text(source)
        flags = compiler.cubin_recipe(ARCH).flags
        _output(compiler.find_tool("nvcc"), "-w", *flags, path, "-o", cubin)
        return disassemble(cubin)


def count(source: str) -> dict[str, Issued]:
    """The counts of each kernel in CUDA source text, by its name."""
    return count_listing(listing(source))

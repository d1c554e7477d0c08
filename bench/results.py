"""Measurements, on any device, and their JSON form."""

import json
import os
import statistics
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from bench.spec import BenchError


class Race(NamedTuple):
    """The conditions under which contenders were timed against each other.

    `runs_on` is a count of threads, a GPU, or the CPU that a build is for. Goals pick by `group`.
    """

    case: str
    mode: str
    sizes: str
    runs_on: str
    group: str = ""

    @property
    def label(self) -> str:
        return f"{self.case}, {self.mode}" if self.mode else self.case

    @property
    def title(self) -> str:
        return f"{self.label}, {self.sizes}"

    @property
    def setting(self) -> str:
        return f"{self.sizes}, {self.runs_on}"


@dataclass
class Record:
    """One contender's outcome in a race.

    `status` is "ok", "wrong", "failed", "n/a", or "skipped" for lack of time. `note` says why.
    """

    name: str
    status: str = "ok"
    note: str = ""
    variant: str = ""
    seconds: list[float] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    @property
    def spread(self) -> float:
        """Half the interquartile range, as a share of the median."""
        if len(self.seconds) < 2:
            return 0.0
        low, _, high = statistics.quantiles(self.seconds, n=4, method="inclusive")
        return (high - low) / 2 / self.median

    @property
    def broken(self) -> bool:
        return self.status in ("wrong", "failed")

    def reject(self, status: str, note: str) -> None:
        """Take the contender out of the race."""
        self.status, self.note, self.seconds = status, note, []


Races = dict[Race, dict[str, Record]]


def named(records: Mapping[str, Record], names: Collection[str]) -> list[Record]:
    """The records of these contenders. A `*` in a name stands for any text."""
    return [r for r in records.values() if any(fnmatchcase(r.name, name) for name in names)]


def fastest(records: Mapping[str, Record], names: Collection[str]) -> Record | None:
    """The fastest of the named contenders that were right."""
    timed = [record for record in named(records, names) if record.status == "ok"]
    return min(timed, key=lambda record: record.median, default=None)


@dataclass
class Results:
    """One run of one suite. `setup` has the machine, the commit and the libraries' versions."""

    suite: str
    setup: dict[str, str] = field(default_factory=dict)
    races: Races = field(default_factory=dict)

    def add(self, race: Race, record: Record) -> None:
        self.races.setdefault(race, {})[record.name] = record

    def records(self) -> list[tuple[Race, Record]]:
        return [(race, record) for race, each in self.races.items() for record in each.values()]

    @property
    def broken(self) -> bool:
        return any(record.broken for _, record in self.records())

    def settings(self) -> dict[str, Races]:
        """The races, grouped by their kind of size and what they ran on. Static ones come first."""
        groups: dict[str, Races] = {}
        for race in sorted(self.races, key=lambda race: race.sizes != "static"):
            groups.setdefault(race.setting, {})[race] = self.races[race]
        return groups

    @classmethod
    def load(cls, path: Path) -> "Results":
        try:
            data = json.loads(path.read_text())
            results = cls(data["suite"], data["setup"])
            for race in data["races"]:
                for record in race.pop("records"):
                    results.add(Race(**race), Record(**record))
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise BenchError(f"cannot read results from {path}: {error!r}") from error
        return results


class ResultsFile:
    """Refuses a path that cannot be written at once, and not after the run."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        if self.path.exists() and not self.path.is_file():
            raise BenchError(f"{path} is not a file that the results can replace")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._draft = self.path.with_name(f".{self.path.name}.{os.getpid()}")
        self._draft.touch()
        self._draft.unlink()
        self._lines: dict[Race, str] = {}

    def write(self, results: Results, changed: Iterable[Race]) -> None:
        """A reader finds either the last results or these, whole. Each race takes one line."""
        # Encoding thousands of unchanged records after each step would eat into the time budget.
        for race in changed:
            records = [vars(record) for record in results.races[race].values()]
            self._lines[race] = json.dumps({**race._asdict(), "records": records})
        head = json.dumps({"suite": results.suite, "setup": results.setup}).removesuffix("}")
        races = ",\n".join(self._lines.values())
        try:
            self._draft.write_text(f'{head}, "races": [\n{races}\n]}}\n')
            self._draft.replace(self.path)
        finally:
            self._draft.unlink(missing_ok=True)

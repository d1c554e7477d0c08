"""Measurements, and their JSON form."""

import json
import os
import platform
import statistics
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from datetime import datetime
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

BROKEN = ("wrong", "failed")
PACKAGES = (
    "padsched",
    "apache-tvm",
    "apache-tvm-ffi",
    "numpy",
    "torch",
    "onnxruntime",
    "halide",
    "opencv-python-headless",
)


class Race(NamedTuple):
    """The conditions under which contenders were timed against each other."""

    case: str
    mode: str
    sizes: str
    threads: int

    @property
    def label(self) -> str:
        return f"{self.case}, {self.mode}"

    @property
    def setting(self) -> str:
        return f"{self.sizes}, {self.threads} thread{'s' * (self.threads != 1)}"


@dataclass
class Record:
    """One contender's outcome. `status` is "ok", "wrong", "failed" or "n/a"; `note` says why."""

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
        return self.status in BROKEN

    def reject(self, status: str, note: str) -> None:
        """Take the contender out of the race."""
        self.status, self.note, self.seconds = status, note, []


def fastest(records: Mapping[str, Record], names: Iterable[str]) -> Record | None:
    """The fastest of the named contenders that were right."""
    timed = [records[name] for name in names if name in records and records[name].status == "ok"]
    return min(timed, key=lambda record: record.median, default=None)


@dataclass
class Results:
    """One run of one suite."""

    suite: str
    machine: dict[str, str] = field(default_factory=dict)
    races: dict[Race, dict[str, Record]] = field(default_factory=dict)
    probes: list[Record] = field(default_factory=list)

    def settings(self) -> dict[str, dict[Race, dict[str, Record]]]:
        """The races, grouped by kind of size and thread count."""
        groups: dict[str, dict[Race, dict[str, Record]]] = {}
        for race in sorted(self.races, key=lambda race: (race.sizes, race.threads)):
            groups.setdefault(race.setting, {})[race] = self.races[race]
        return groups

    def broken(self) -> list[tuple[str, Record]]:
        """Every wrong or failed record, with where it happened."""
        raced = [
            (f"{race.label}, {race.setting}", record)
            for race, records in self.races.items()
            for record in records.values()
        ]
        probed = [("probe", record) for record in self.probes]
        return [(where, record) for where, record in raced + probed if record.broken]

    def save(self, path: Path) -> None:
        races = [
            {**race._asdict(), "records": [asdict(record) for record in records.values()]}
            for race, records in self.races.items()
        ]
        probes = [asdict(record) for record in self.probes]
        data = {"suite": self.suite, "machine": self.machine, "races": races, "probes": probes}
        path.write_text(json.dumps(data, indent=1) + "\n")

    @classmethod
    def load(cls, path: Path) -> "Results":
        data = json.loads(path.read_text())
        races = {
            Race(*(race[key] for key in Race._fields)): {
                record["name"]: Record(**record) for record in race["records"]
            }
            for race in data["races"]
        }
        return cls(data["suite"], data["machine"], races, [Record(**p) for p in data["probes"]])


def describe_machine() -> dict[str, str]:
    """The CPU, the date and the version of everything measured."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    cpu = {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}
    name = cpu.get("model name", platform.processor() or platform.machine())
    if "cpu family" in cpu:  # Virtual machines often hide the model's name.
        name += f" (family {cpu['cpu family']}, model {cpu.get('model')})"
    machine = {
        "cpu": name,
        "cores": str(os.cpu_count()),
        "date": datetime.now().astimezone().isoformat(timespec="seconds"),
        "python": platform.python_version(),
    }
    for package in PACKAGES:
        try:
            machine[package] = metadata.version(package)
        except metadata.PackageNotFoundError:
            machine[package] = "not installed"
    return machine

"""Opens a database's files. TVM would end the process on a blank or damaged line."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeVar

from tvm.s_tir import meta_schedule as ms

from padsched._primitives.replay import trace_from_json
from padsched.meta_schedule._context import LOGGER

_Entry = TypeVar("_Entry")


def _is_cut_short(line: str) -> bool:
    try:
        json.loads(line)
    except ValueError:
        return line.startswith("[")
    return False


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is no number that TVM can read")


class _File(Generic[_Entry]):
    """One entry to a line. Reading it checks every line, and changes nothing."""

    def __init__(self, path: Path, parse: Callable[[Any], _Entry]) -> None:
        self._path = path
        text = path.read_text("utf-8-sig", "surrogateescape") if path.is_file() else ""
        lines = [line.strip() for line in text.split("\n")]
        # A run that is killed as it writes leaves half a line, with no line end.
        self._unfinished = lines.pop() if _is_cut_short(lines[-1]) else ""
        self._lines = [line for line in lines if line]
        self.entries = []
        for number, line in enumerate(lines, 1):
            try:
                self.entries += [parse(json.loads(line, parse_constant=_refuse))] if line else []
            except Exception as error:  # TVM raises many kinds.
                cause = str(error).strip().splitlines()[-1][:300]
                raise ValueError(f"{path}, line {number}, is damaged: {cause}") from error

    def tidy(self) -> None:
        """Leave the file as TVM would have written it."""
        path = self._path.resolve()
        if self._unfinished:
            aside = path.with_name(f"{path.name}.unfinished")
            LOGGER.warning("Moving the unfinished last line of %s to %s", path, aside.name)
            with aside.open("a", encoding="utf-8", errors="surrogateescape") as file:
                print(self._unfinished, file=file)
        tidied = "".join(f"{line}\n" for line in self._lines).encode("utf-8", "surrogateescape")
        if path.is_file() and path.read_bytes() != tidied:
            draft = path.with_name(f"{path.name}.new")
            draft.write_bytes(tidied)
            draft.replace(path)


def _parse_workload(entry: Any) -> ms.database.Workload:
    match entry:
        case [str(), str()]:
            return ms.database.Workload.from_json(entry)
    raise ValueError("expected [hash, module]")


def _parse_record(entry: Any, workloads: list[ms.database.Workload]) -> ms.database.TuningRecord:
    match entry:
        case [int(number), [list(trace), list() | None as times, _, list() | None as arguments]]:
            if not 0 <= number < len(workloads):
                raise ValueError(f"it is of workload {number}, and there are {len(workloads)}")
            if None in (times or []) or not all(map(_is_argument, arguments or [])):
                raise ValueError("a time or an argument is missing")
            trace_from_json(trace)
            return ms.database.TuningRecord.from_json(entry[1], workloads[number])
    raise ValueError("expected [workload, [trace, times, target, arguments]]")


def _is_argument(entry: Any) -> bool:
    match entry:
        case [str(), str(), list(shape)]:
            return None not in shape
    return False


def open_database(work_dir: str, module_equality: str) -> ms.Database:
    """Raises `ValueError`, with both files as they were, if a line of either is damaged."""
    workloads = _File(Path(work_dir, "database_workload.json"), _parse_workload)
    records = _File(
        Path(work_dir, "database_tuning_record.json"),
        lambda entry: _parse_record(entry, workloads.entries),
    )
    workloads.tidy()
    records.tidy()
    return ms.database.JSONDatabase(work_dir=work_dir, module_equality=module_equality)

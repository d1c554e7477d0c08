"""Runs kernels for another CPU under qemu-user. That shows their values, and never their speed."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import tvm
from tvm_ffi import libinfo

_GUARD = b"\x5b" * 4096
_POISON = b"\xa7"


def _output(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, f"{command[0]} exited with {done.returncode}: {done.stderr}"
    return done.stdout


@dataclass(frozen=True)
class Cpu:
    """`model` is qemu's name for it, and `options` are those of TVM's target."""

    architecture: str
    model: str
    options: dict

    @property
    def target(self):
        triple = f"{self.architecture}-linux-gnu"
        return tvm.target.Target(
            {"kind": "llvm", "mtriple": triple, "num-cores": 4, **self.options}
        )

    @property
    def compiler(self):
        return f"{self.architecture}-linux-gnu-gcc"

    @property
    def emulator(self):
        return f"qemu-{self.architecture}"

    def require_tools(self):
        if missing := [tool for tool in (self.emulator, self.compiler) if not shutil.which(tool)]:
            stop = pytest.fail if os.environ.get("PADSCHED_REQUIRE_EMULATORS") else pytest.skip
            stop(f"not on the PATH: {', '.join(missing)}")


class Program:
    """Scheduled functions, by name, linked into one executable in `folder`."""

    def __init__(self, cpu, functions, folder):
        self._cpu, self._names, self._folder = cpu, list(functions), folder
        symbols = {f"kernel{i}": function for i, function in enumerate(functions.values())}
        mod = tvm.IRModule(
            {name: f.with_attr("global_symbol", name) for name, f in symbols.items()}
        )
        tvm.compile(mod, cpu.target).mod.write_to_file(str(folder / "kernels.o"))
        _output(
            cpu.compiler,
            *(f"-I{path}" for path in libinfo.include_paths()),
            f"-DGUARD_BYTES={len(_GUARD)}",
            f"-DKERNELS={' '.join(f'KERNEL({name})' for name in symbols)}",
            Path(__file__).with_suffix(".c"),
            folder / "kernels.o",
            *("-static", "-pthread", "-lm", "-o", folder / "program"),
        )

    def call(self, name, inputs, shape, dtype):
        """Run a kernel into a poisoned output. Returns that, and how many parallel loops ran."""
        poison = np.frombuffer(_POISON * int(np.prod(shape)) * dtype.itemsize, dtype)
        arrays, words = [*inputs, poison.reshape(shape)], []
        paths = [self._folder / f"tensor{i}" for i in range(len(arrays))]
        for array, path in zip(arrays, paths, strict=True):
            path.write_bytes(_GUARD + array.tobytes() + _GUARD)
            element = tvm.DataType(array.dtype.name)
            words += [path, int(element.type_code), element.bits, array.ndim, *array.shape]
        program = (self._cpu.emulator, "-cpu", self._cpu.model, self._folder / "program")
        launches = int(_output(*program, self._names.index(name), *words))
        *read, written = (path.read_bytes() for path in paths)
        assert read == [_GUARD + x.tobytes() + _GUARD for x in inputs], "an input was written to"
        assert written.startswith(_GUARD) and written.endswith(_GUARD), "a write went out of bounds"
        return np.frombuffer(written[len(_GUARD) : -len(_GUARD)], dtype).reshape(shape), launches

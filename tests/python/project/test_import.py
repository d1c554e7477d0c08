"""Importing padsched checks the TVM and the tvm-ffi that are really imported."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
import tvm
import tvm_ffi
from padsched._base import library, tvm_version

ROOT = Path(__file__).parents[3]
PINS = "pip install apache-tvm==0.27.0.post1 apache-tvm-ffi==0.1.14.post1"
TVM, FFI = Path(tvm.__file__).parent, Path(tvm_ffi.__file__).parent
LIBRARIES = Path(tvm.base._LOADED_LIBS["tvm_compiler"]._name).parent

# tvm-ffi imports torch where it can, which takes longer than all the rest.
WITHOUT_TORCH = "import sys; sys.modules['torch'] = None\n"
REFUSED = """
try:
    import padsched
except ImportError as error:
    print(error, "\\nimported:", [name for name in ("tvm", "tvm_ffi") if name in sys.modules])
"""
PADS = """
import numpy as np, padsched, tvm
x = tvm.te.placeholder((4, 16), name="x")
func = tvm.te.create_prim_func([x, padsched.ops.pad(x, {1: 2}, "reflect")])
sch = tvm.s_tir.Schedule(func)
padsched.decompose_padding(sch, "pad")
data = np.arange(64, dtype="float32").reshape(4, 16)
for mod in sch.mod, padsched.optimize(func, "llvm"):
    out = tvm.runtime.empty((4, 20))
    tvm.compile(mod, "llvm")(tvm.runtime.tensor(data), out)
    assert (out.numpy() == np.pad(data, [(0, 0), (2, 2)], "reflect")).all()
print(tvm.__file__, tvm.base._LOADED_LIBS["tvm_compiler"]._name)
"""


def run(program, *path, options=(), **variables):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, path))} | variables
    command = [sys.executable, *options, "-c", WITHOUT_TORCH + program]
    return subprocess.check_output(command, env=environment, text=True)


def mirror(source, destination, without=()):
    """A copy made of links, to which files can be added."""
    destination.mkdir(parents=True)
    for path in source.iterdir():
        if not any(path.match(pattern) for pattern in ("__pycache__", *without)):
            (destination / path.name).symlink_to(path)
    return destination


def replace_file(path, text):
    # Writing through the link would change the installed package.
    path.unlink(missing_ok=True)
    path.write_text(text)


def append(path, text):
    replace_file(path, path.read_text() + text)


@pytest.fixture
def checkout(tmp_path):
    """TVM, laid out as a build from source."""
    mirror(TVM, tmp_path / "tvm/python/tvm", without=["lib", "_version.py"])
    shutil.copytree(LIBRARIES, tmp_path / "tvm/build/lib", copy_function=os.symlink)
    return tmp_path / "tvm"


def ffi_of_version(version, folder):
    package = mirror(FFI, folder / "tvm_ffi", without=["include"])
    shutil.copytree(tvm_ffi.libinfo.find_include_path(), package / "include")
    replace_file(package / "_version.py", f"__version__ = {version!r}\n__version_tuple__ = ()\n")
    return package


def test_a_checkout_works_with_no_metadata_and_a_tvm_ffi_built_without_tags(checkout, tmp_path):
    installed = Path(sysconfig.get_path("purelib"))
    site = mirror(installed, tmp_path / "site", without=["tvm", "tvm_ffi", "apache_tvm-*"])
    ffi_of_version("0.1.dev1+ge251c6abe", site)
    prelude = f"""
import site; site.addsitedir({str(site)!r})
from importlib import metadata
assert not list(metadata.distributions(name="apache-tvm"))
"""
    output = run(prelude + PADS, checkout / "python", options=["-S"])
    assert output.startswith(str(checkout / "python/tvm/__init__.py"))


@pytest.mark.parametrize(
    "change, expected",
    [
        ("import tvm_ffi; tvm_ffi.remove_global_func('prim.Shuffle')", "functions: prim.Shuffle"),
        ("del te.comm_reducer", "comm_reducer"),
        ("import tvm.relax; del relax.BlockBuilder._end_block", "BlockBuilder._end_block"),
    ],
)
def test_a_tvm_that_shadows_the_wheel_is_refused_for_what_it_lacks(change, expected, checkout):
    append(checkout / "python/tvm/__init__.py", change)
    message = run(REFUSED, checkout / "python")
    assert f"imported from {checkout / 'python/tvm'}" in message
    assert expected in message and PINS in message


@pytest.mark.parametrize(
    "source, expected",
    [
        ("", "libraries: libtvm_compiler"),
        ("raise RuntimeError('not built')", "padsched cannot import tvm: not built"),
    ],
)
def test_a_tvm_that_is_not_built_is_refused(source, expected, tmp_path):
    (tmp_path / "tvm").mkdir()
    (tmp_path / "tvm/__init__.py").write_text(source)
    message = run(REFUSED, tmp_path)
    assert expected in message and str(tmp_path / "tvm") in message


def test_another_abi_is_refused_before_tvm_loads(tmp_path):
    package = ffi_of_version("0.1.16", tmp_path)
    append(package / "include/tvm/ffi/object.h", "struct Other {};\n")
    message = run(REFUSED, tmp_path)
    assert f"tvm-ffi 0.1.16, imported from {package}" in message
    assert PINS in message and "imported: ['tvm_ffi']" in message


def test_the_check_has_the_pins_of_the_package():
    project = (ROOT / "pyproject.toml").read_text()
    assert all(f'"{pin}"' in project for pin in library._PINS.split()[2:])
    assert library._digest_of_ffi_headers() == library._FFI_HEADERS
    assert library._FFI_COMMIT in (ROOT / "docs/tvm-builds.md").read_text()


def test_the_digest_of_tvm_follows_its_libraries_and_its_python(tmp_path, monkeypatch):
    source, compiler = tmp_path / "__init__.py", tmp_path / "libtvm_compiler.so"
    source.write_text("a")
    compiler.write_text("a")
    monkeypatch.setattr(tvm, "__file__", str(source))
    monkeypatch.setattr(tvm_version, "_LIBRARY_STATS", [compiler.stat()])
    digest = tvm_version.tvm_digest.__wrapped__
    first = digest()
    assert digest() == first
    source.write_text("b")
    edited = digest()
    os.utime(compiler, (1, 1))
    monkeypatch.setattr(tvm_version, "_LIBRARY_STATS", [compiler.stat()])
    assert len({first, edited, digest()}) == 3


@pytest.mark.parametrize("place", ["build/lib", "elsewhere"])
def test_the_cmake_package_finds_the_library_of_a_checkout(place, checkout, tmp_path):
    cmake = shutil.which("cmake", path=f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}")
    if cmake is None:
        pytest.skip("needs cmake")
    (checkout / "build/lib").rename(checkout / place)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(user LANGUAGES CXX)\n"
        "find_package(padsched CONFIG REQUIRED)\n"
        'message(STATUS "${padsched_TVM_COMPILER_LIBRARY}")\n'
    )
    environment = os.environ | {"PYTHONPATH": str(checkout / "python")}
    environment["TVM_LIBRARY_PATH"] = str(checkout / "elsewhere")
    options = [f"-Dpadsched_DIR={ROOT / 'cmake'}", f"-DPython_EXECUTABLE={sys.executable}"]
    command = [cmake, "-S", tmp_path, "-B", tmp_path / "build", *options]
    output = subprocess.check_output(command, env=environment, text=True)
    assert f"{checkout / place}/libtvm_compiler" in output

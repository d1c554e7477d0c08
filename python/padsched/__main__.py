"""`python -m padsched --cmakedir` says where a C++ build finds padsched."""

import argparse
from importlib import metadata


def _main() -> None:
    parser = argparse.ArgumentParser(prog="python -m padsched", description=__doc__)
    purpose = "print the folder that holds padsched's CMake package"
    parser.add_argument("--cmakedir", action="store_true", required=True, help=purpose)
    parser.parse_args()
    # Not beside this file: an editable install keeps what it builds apart from the sources.
    print(metadata.distribution("padsched").locate_file("padsched/share/cmake/padsched"))


if __name__ == "__main__":
    _main()

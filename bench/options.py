"""The command-line options that the CPU and CUDA benchmarks share, and their types."""

import argparse
import re


def _pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is no regular expression: {error}") from error


def _seconds(text: str) -> float:
    if not 0 < float(text) <= 86400:
        raise argparse.ArgumentTypeError(f"{text} is not a number of seconds within a day")
    return float(text)


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, got {text}")
    return int(text)


def parser(command: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=command, description=description)
    add = parser.add_argument
    add("--quick", action="store_true", help="only the main cases, in less time")
    add("--cases", type=_pattern, default="", metavar="REGEX", help="only the cases that match")
    add("--contenders", type=_pattern, default="", metavar="REGEX", help="likewise")
    add("--budget", type=_seconds, metavar="SECONDS", help="what has not begun by then is skipped")
    return parser

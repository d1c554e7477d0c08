"""MetaSchedule that decides where to cut a pad's loops, and whether to store the pad."""

from padsched.meta_schedule._builder import LocalBuilder
from padsched.meta_schedule._rule import PartitionPadding
from padsched.meta_schedule._space import MutatePadding, space_generator
from padsched.meta_schedule._strategy import BaselinesFirst
from padsched.meta_schedule._tune import compile_tir, tune_tir
from padsched.meta_schedule._tune_relax import tune_relax

__all__ = [
    "BaselinesFirst",
    "LocalBuilder",
    "MutatePadding",
    "PartitionPadding",
    "compile_tir",
    "space_generator",
    "tune_relax",
    "tune_tir",
]

"""The goals for an H100. `bench.cuda` has the cases and the contenders."""

from typing import Any

from bench.spec import Goal, Suite, each_alone

SUBJECT = "padsched"
COPIES = ("copy (memcpy)", "copy (kernel)")
FLOORS = ("floor (padsched)", "floor (TVM)")
STOCK = ("TVM constant", "TVM nested", "TVM branchless")
EAGER = ("torch eager",)
RIVALS = (*STOCK, *EAGER, "torch.compile")
# `optimize` as it comes, and each candidate schedule.
SCHEDULES = "padsched*"
_MOVES = ("large", "gradient", "transpose")
_STENCILS = ("filter", "stencil", "chain", "reduction")


def _goal(group: str, title: str, baselines: tuple[str, ...], **rest: Any) -> Goal:
    return Goal(f"{group}: {title}", SUBJECT, baselines, groups=(group,), **rest)


SUITE = Suite(
    name="cuda",
    yardstick_name="copy",
    yardsticks=COPIES,
    columns={"floor": FLOORS, **each_alone(*RIVALS), "best schedule": (SCHEDULES,)}
    | each_alone(SUBJECT),
    schedules=SCHEDULES,
    goals=[
        Goal("Pads and gradients: a copy", SUBJECT, COPIES, 1.05, 1.25, groups=_MOVES),
        Goal("Stencil programs: one pass", SUBJECT, COPIES, worst=1.15, groups=_STENCILS),
        Goal("No case behind Inductor", SUBJECT, ("torch.compile",), worst=1.0),
        _goal(
            "small",
            "within 5% of the fastest constant pad",
            (*RIVALS, SCHEDULES),
            worst=1.05,
            against_mode="constant",
        ),
        _goal("large", "1.5x torch eager in geometric mean", EAGER, geomean=1 / 1.5),
        _goal("large", "behind no contender", RIVALS, worst=1.0),
        _goal("filter", "within 10% of an input padded beforehand", FLOORS, worst=1.1),
        _goal("gradient", "2x torch's atomic backward", EAGER, worst=1 / 2),
        _goal("transpose", "1.5x torch eager", EAGER, worst=1 / 1.5),
        _goal("window", "behind no contender", RIVALS, worst=1.0),
    ],
)

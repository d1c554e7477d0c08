"""Results as a picture: a row for each case, a dot for each contender, a panel for each setting."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from bench.results import Results, fastest
from bench.spec import Suite

# Okabe and Ito's colours, with a shape each, stay distinct for colour-blind readers.
STYLES = (("#0072B2", "s"), ("#56B4E9", "v"), ("#009E73", "^"), ("#CC79A7", "P"), ("#E69F00", "X"))
SUBJECT_STYLE = ("#D55E00", "o")


def draw(suite: Suite, results: Results, path: Path) -> None:
    """Plot the compact table's columns, as multiples of the yardstick's time."""
    settings = results.settings()
    labels = list(dict.fromkeys(race.label for race in results.races))
    figure = Figure((4 + 3 * len(settings), 1.8 + 0.22 * len(labels)), layout="constrained")
    panels = figure.subplots(1, len(settings), sharex=True, sharey=True, squeeze=False)[0]
    for panel, (setting, races) in zip(panels, settings.items(), strict=True):
        panel.axvline(1, color="0.3", linewidth=1)
        for index, (title, names) in enumerate(suite.columns.items()):
            is_subject = index == len(suite.columns) - 1
            color, marker = SUBJECT_STYLE if is_subject else STYLES[index % len(STYLES)]
            ratios, rows = [], []
            for race, records in races.items():
                record, yardstick = fastest(records, names), fastest(records, suite.yardsticks)
                if record and yardstick:
                    ratios.append(record.median / yardstick.median)
                    rows.append(labels.index(race.label))
            panel.scatter(ratios, rows, s=26, color=color, marker=marker, label=title, zorder=3)
        panel.set_xscale("log", base=2)
        panel.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}x"))
        panel.set_title(setting, fontsize=10)
        panel.grid(color="0.92")
    panels[0].set_yticks(range(len(labels)), labels, fontsize=8)
    panels[0].set_ylim(len(labels) - 0.5, -0.5)
    cpu = results.machine.get("cpu", "")
    figure.suptitle(f"{suite.name}: time / {suite.yardstick_name}, lower is better\n{cpu}")
    handles, titles = panels[0].get_legend_handles_labels()
    figure.legend(handles, titles, loc="outside lower center", ncols=len(titles), frameon=False)
    figure.savefig(path, dpi=130)

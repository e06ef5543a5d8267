"""The manual's figure of effective samples a CPU second."""

from pathlib import Path

from real_leads import Comparison, ess_of, seconds_of, time_to
from trials import OURS

OUR_COLOUR, PEER_COLOUR = "#1f5fa8", "#777777"
MARKERS = "os^D"  # for the targets, in rising order


def plot(comparisons: dict[str, Comparison], file: Path) -> None:
    """A panel for each problem, and a row for each sampler. An arrow marks a rate that is only an upper bound."""
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    names = [OURS, *sorted({entry.sampler for each in comparisons.values() for entry in each.sampling})]
    targets = dict(
        zip(sorted({ess for each in comparisons.values() for ess in each.ours}), MARKERS, strict=False)
    )
    figure = Figure(figsize=(2.5 * len(comparisons) + 1.5, 0.27 * len(names) + 1.3), layout="constrained")
    (panels,) = figure.subplots(1, len(comparisons), sharex=True, sharey=True, squeeze=False)
    for axes, (problem, comparison) in zip(panels, comparisons.items(), strict=True):
        for target, ours in comparison.ours.items():
            ess, offset = ess_of(ours), 0.24 * (list(targets).index(target) - (len(targets) - 1) / 2)
            axes.plot(ess / seconds_of(ours), offset, targets[target], color=OUR_COLOUR)
            for entry in comparison.sampling:
                time = time_to(ess, entry)
                axes.plot(
                    ess / time.seconds,
                    names.index(entry.sampler) + offset,
                    "<" if time.kind == "bound" else targets[target],
                    color=PEER_COLOUR,
                    fillstyle="full" if time.kind == "measured" else "none",
                )
        axes.set(title=problem, xscale="log", xlabel="ESS a CPU second", ylim=(len(names) - 0.5, -0.5))
        axes.set_yticks(range(len(names)), names)
        axes.tick_params(which="minor", labelbottom=False)
        axes.grid(color="0.9")
    key = {f"ess={target:,}": (marker, "full") for target, marker in targets.items()}
    key |= {"extrapolated": ("o", "none"), "at most": ("<", "none")}
    handles = [
        Line2D([], [], marker=marker, fillstyle=fill, ls="", color=PEER_COLOUR)
        for marker, fill in key.values()
    ]
    figure.legend(handles, key, loc="outside lower center", ncols=len(key), frameon=False)
    figure.savefig(file, dpi=90)

"""Opens a study in this process, as the command does."""

from bandhpc.cli.running.pipeline import Pipeline


def open_study(folder):
    return Pipeline.open(folder / "study.toml", {"ranks": "off"}, "lines", None, needs_data=True)


def run_study(folder):
    return open_study(folder).calibrate()

"""Gathering a batch, and filling the template."""

from collections.abc import Iterable
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from knowledge.base.files import replacing, write_through
from knowledge.base.wording import count, percent, printable
from knowledge.diagnosis.model import Model
from knowledge.line.reports.charts import COLOURS, target_chart, verdict_chart
from knowledge.line.reports.drift import Sample, find_drift
from knowledge.line.reports.flagged import Flagged
from knowledge.line.reports.timeline import Timeline
from knowledge.line.summary import Summary
from knowledge.line.tasks import Chunk

_LONGEST_TEXT = 600


def write_report(model: Model, chunks: Iterable[Chunk], summary: Summary, output: Path, title: str) -> None:
    """`summary` is counted by the caller while the chunks pass."""
    targets = model.settings.targets
    timeline, flagged, sample = Timeline(list(targets)), Flagged(model), Sample(model.inputs)
    ends: list[str] = []
    with replacing(output) as temporary:
        for chunk in chunks:
            timeline.add(chunk.rows)
            flagged.add(chunk.rows)
            sample.add(chunk.readings)
            ends = [*(ends[:1] or chunk.rows["cycle"].iloc[:1]), chunk.rows["cycle"].iloc[-1]]
        cycles = flagged.cycles()
        page = (
            _environment()
            .get_template("page.html.jinja")
            .render(
                title=title,
                model=model,
                summary=summary,
                ends=list(dict.fromkeys(ends)),
                made=datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z"),
                program=version("drsa-expert"),
                colours=COLOURS,
                bin_width=timeline.width,
                verdict_chart=verdict_chart(timeline),
                target_charts={
                    name: target_chart(timeline, name, t.tolerance) for name, t in targets.items()
                },
                cycles=cycles,
                rules=flagged.rules(cycles),
                drifts=find_drift(model.inputs, sample.values),
                sampled=len(sample.values),
            )
        )
        write_through(temporary, page.encode())


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": percent, "counted": count, "number": "{:,}".format, "text": _text}
    return environment


def _text(text: str) -> str:
    """A cell of a user's file, which may be of any length."""
    return printable(text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…")

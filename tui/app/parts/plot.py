"""textual-plot, made to fit small panes."""

from collections.abc import Callable, Sequence

from textual_plot import NumericAxisFormatter, PlotWidget

from knowledge.base.wording import brief


class _Ticks(NumericAxisFormatter):
    def __init__(self, room: Callable[[], int]) -> None:
        self.room = room

    def get_ticks(self, min_: float, max_: float, max_ticks: int = 8) -> list[float]:
        ticks = super().get_ticks(min_, max_, max_ticks)
        return ticks[:: -(-len(ticks) // max(self.room(), 2)) or 1]

    def get_labels_for_ticks(self, ticks: Sequence[float]) -> list[str]:
        return [brief(round(tick, 12), 6) for tick in ticks]


class Plot(PlotWidget, can_focus=False, inherit_bindings=False):
    """Its own labels and legend are read as markup, so a `Note` beside it names the axes."""

    def __init__(self) -> None:
        super().__init__(allow_pan_and_zoom=False)
        self.set_x_formatter(_Ticks(lambda: self.size.width // 12))
        self.set_y_formatter(_Ticks(lambda: self.size.height // 2))

    def on_mount(self) -> None:
        self.margin_top, self.margin_bottom, self.margin_left = 0, 1, 8

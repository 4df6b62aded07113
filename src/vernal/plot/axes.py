"""Getting axes to draw on, without importing matplotlib before they are needed."""

from typing import TYPE_CHECKING, Any

from vernal.core.extras import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes
else:
    Axes = Any

__all__ = ["Axes", "axes_or_new", "plain"]


def plain(name: object) -> str:
    """As written. matplotlib reads text between dollars as mathematics, and a legend hides a label
    that starts with an underscore."""
    text = str(name).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def axes_or_new(ax: Any) -> Axes:
    require("matplotlib", "plot", "vernal.plot needs matplotlib")
    import matplotlib.axes

    if ax is None:
        import matplotlib.pyplot as plt

        return plt.subplots(layout="constrained")[1]
    if not isinstance(ax, matplotlib.axes.Axes):
        raise TypeError(
            f"ax must be one matplotlib Axes, not a {type(ax).__name__}. Pass one of those that "
            "plt.subplots returns second, or leave it out."
        )
    return ax

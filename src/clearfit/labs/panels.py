"""Labelling a lab's panels from its texts."""

from collections.abc import Callable, Mapping
from typing import Any

from clearfit.report.document import Panel
from clearfit.report.prose import Text


def panel(text: Text, key: str, draw: Callable[[Any], object], **values: Any) -> Panel:
    """`draw`, then the title and any axis names that the table at `key` holds."""

    def labelled(ax: Any) -> None:
        draw(ax)
        ax.set(**{part: text.label(f"{key}.{part}", **values) for part in text.template(key)})

    return Panel(labelled)


def named(text: Text, series: Mapping[str, Any]) -> dict[str, Any]:
    """The same series under their labels. Call it while drawing."""
    return {text.label(f"labels.{key}"): each for key, each in series.items()}


def class_names(text: Text, count: int = 2) -> dict[str, Any]:
    """The arguments that name the axes and classes of generated data."""
    labels = [text.label("labels.class", number=number) for number in range(count)]
    return {"names": ["$x_1$", "$x_2$"], "labels": labels}

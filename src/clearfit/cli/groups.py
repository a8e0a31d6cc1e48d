"""Flags that several commands share, declared once as the parameters of an empty function."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from typing import Any

Command = Callable[..., None]


def with_flags(*groups: Command) -> Callable[[Command], Command]:
    """Add each group's flags to a command, which receives them in its `**shared`."""

    def decorate(command: Command) -> Command:
        signatures = map(inspect.signature, (command, *groups))
        parameters = [each for signature in signatures for each in signature.parameters.values()]
        named = [each for each in parameters if each.kind is not each.VAR_KEYWORD]
        vars(command)["__signature__"] = inspect.Signature(named)
        return command

    return decorate


def options_from(cls: Any, given: dict[str, Any]) -> Any:
    """Fill a dataclass from the flags of the same names, where they were given."""
    values = {each.name: given[each.name] for each in fields(cls) if each.name in given}
    return cls(
        **{
            name: tuple(value) if isinstance(value, list) else value
            for name, value in values.items()
            if value is not None
        }
    )

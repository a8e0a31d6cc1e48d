"""The workflow's own sentences."""

from functools import partial

from clearfit._text import Message

say = partial(Message, "clearfit.workflow")

"""The command line: parsing and printing, nothing else.

Commands import what they need when they run, so that --help is quick.
"""

from clearfit.cli.app import main

__all__ = ["main"]

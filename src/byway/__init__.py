"""Byway: a terminal coding agent on a runtime of actor processes."""

__version__ = "0.1.0"

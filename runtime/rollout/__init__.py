"""Rollouts: the append-only event logs that are the truth about a thread."""

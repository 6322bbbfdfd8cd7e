"""The terminal interface. docs/terminal.md describes it, and how its parts fit together."""

"""An index of the definitions in a project's source files."""

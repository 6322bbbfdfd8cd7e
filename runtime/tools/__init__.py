"""The built-in tools, one module each. They run inside the executor."""

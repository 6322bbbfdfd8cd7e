"""Slash commands. configs/commands.toml names each one's handler."""

"""The messages that frontends, the hub and actors exchange."""

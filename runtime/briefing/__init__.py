"""What a model is told before a turn: the system prompt, its sections and the tools."""

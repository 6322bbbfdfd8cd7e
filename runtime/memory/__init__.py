"""Long-term memory: what earlier sessions in a project have taught."""

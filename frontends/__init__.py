"""Ways in to the daemon. A frontend holds no truth, and may die at any time."""

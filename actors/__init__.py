"""One module per process role: thin shells that own state and carry out effects."""

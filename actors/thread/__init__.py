"""The parts that every kind of conversation thread is made of."""

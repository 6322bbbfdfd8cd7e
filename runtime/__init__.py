"""The parts of Byway, with no actor and no terminal in them."""

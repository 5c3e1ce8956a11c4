"""Guards, and the state machine that acts on them."""

"""Tables of trials: reading, checking and writing them."""

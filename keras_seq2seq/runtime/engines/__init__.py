"""A `Generator` for each kind of exported file."""

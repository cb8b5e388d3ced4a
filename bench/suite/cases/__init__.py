"""One benchmark a module. Each has a `run` that yields its figures."""

"""Running an algorithm on a spec or an environment, and making a result of its answer."""

"""Small specs, each of which shows one rule of what results mean."""

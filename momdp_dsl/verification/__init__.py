"""`verify`: ground truth, what is held against it, and the report."""

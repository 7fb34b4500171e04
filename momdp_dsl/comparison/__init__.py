"""`compare`: plan the runs, perform them here or on a cluster, store them, and score them."""

"""Playing a result's policy for many episodes, and the statistics of its returns."""

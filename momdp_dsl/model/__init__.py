"""Program to Model: every reachable state, in sparse arrays."""

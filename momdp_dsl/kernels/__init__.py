"""What all compiled code shares: the decorators, row tables and random numbers."""

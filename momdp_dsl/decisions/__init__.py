"""From a front to a decision: choosing a point, and stored results."""

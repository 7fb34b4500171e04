"""Write a multi-objective MDP in a small language, then solve it exactly or learn it."""

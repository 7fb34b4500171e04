"""Sets of vectors: dominance, Pareto sums, hulls and indicators. Every objective is maximised here."""

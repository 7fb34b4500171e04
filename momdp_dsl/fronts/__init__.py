"""Sets of vectors: dominance, Pareto sums, backups and indicators. Every objective is maximised here."""

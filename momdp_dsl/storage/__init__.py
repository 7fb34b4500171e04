"""Result files: saving a result with its policies, and loading it again."""

"""What a policy is worth, computed apart from every solver."""

"""Pictures and pages of results, models and policies."""

"""Policies that can be run, stored and evaluated."""

"""Rounds that woodpile deals, from the seed to their end."""

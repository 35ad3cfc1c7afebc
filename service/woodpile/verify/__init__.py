"""Checking what the log holds. Public keys only: no database, no gRPC."""

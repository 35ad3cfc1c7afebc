"""Carries calls over gRPC: the socket, its TLS, and the handlers that feed the dispatcher."""

"""The use cases, and the one way in to them.

Each RPC is a method of the same name, in snake case, that takes a `Caller` and the request.
"""

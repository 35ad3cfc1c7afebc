"""The life of a round: events in, event out. No I/O, no clock, no keys and no entropy.

A protobuf list is often sliced, as in `wagers[:]`, because iterating over it ends in an exception,
which costs more than the copy.
"""

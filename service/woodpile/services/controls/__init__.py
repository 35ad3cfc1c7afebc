"""What decides whether a call may go ahead: keys, limits, the offer and the self-tests."""

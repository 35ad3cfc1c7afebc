"""The rules: the shuffle, the games, rule sets and rounds. A test lab reviews all of it."""

"""What things mean. With the checkers, the trusted base."""

"""What a search tells its user: why it stuck, and what it guessed."""

"""What `--stats` and `--report` show. It is all read from the object, its witness and the IR."""

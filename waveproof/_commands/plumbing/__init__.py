"""What commands share below their options: files, clusters and progress."""

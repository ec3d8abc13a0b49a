"""Objects as people have them: in bundles, libraries and folders, and many at once."""

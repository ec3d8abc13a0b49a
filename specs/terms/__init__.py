"""The term language. Import `build` as `T`, and `Term` from `core`."""

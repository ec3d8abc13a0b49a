"""Programs with planted races, to test both ways of finding them."""

"""The steps of which random programs are made."""

"""What real chips demand of code, whatever it computes."""

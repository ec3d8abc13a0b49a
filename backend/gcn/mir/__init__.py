"""Machine code, over virtual registers and then over physical ones."""

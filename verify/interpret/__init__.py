"""Running a kernel's IR, and comparing that with a run of its code."""

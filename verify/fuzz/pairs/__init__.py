"""The fuzzer for the checker: one program's code is judged against a slightly different one."""

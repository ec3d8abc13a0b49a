"""Instruction selection: from terms and statements to machine code."""

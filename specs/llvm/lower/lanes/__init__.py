"""Reading the intrinsics that reach across the lanes of a wave."""

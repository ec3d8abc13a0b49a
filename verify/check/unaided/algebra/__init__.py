"""Deciding equalities of terms that were not built with each other in mind."""

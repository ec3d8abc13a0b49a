"""The compiler for Evergreen and Cayman. `pipeline` lists its passes."""

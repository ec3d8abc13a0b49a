"""Terms as solver queries. The one place that imports a solver."""

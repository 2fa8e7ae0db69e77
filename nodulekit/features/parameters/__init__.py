"""PyRadiomics' parameter files: reading them, checking them, and what they ask for."""

"""PyRadiomics' image types: the filtered images whose features stand beside the original's."""

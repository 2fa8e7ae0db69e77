"""How far features change between readers, or when a scan and its outline are perturbed."""

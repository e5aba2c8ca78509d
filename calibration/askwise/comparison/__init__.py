"""Several policies on the same episodes, in the ENCP paper's tables."""

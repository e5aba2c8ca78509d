"""Steering the ask rule from the outcomes of trips (Gibbs and Candes 2021; Lekeufack et al., arXiv 2310.05921)."""

"""Conformal Elo (Kargi and Salinas 2026): ratings from a cheap judge, with intervals on the human scale."""

"""Policies that give no logits: their proposals are read as moves, and vote on the candidates."""

"""How the shipped policies are trained."""

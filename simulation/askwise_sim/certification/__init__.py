"""Fitting and certifying ask rules in closed loop, in any world."""

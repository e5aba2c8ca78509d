"""Concept models beside a single linear expert and an MLP."""

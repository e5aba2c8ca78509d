"""When to ask: the rules, what they see, and the gate that applies one at each step."""

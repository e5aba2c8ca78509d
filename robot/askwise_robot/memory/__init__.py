"""What a robot remembers of its building: the lasting map, places, and the orders that have ended at them."""

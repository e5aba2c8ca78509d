"""Generated houses: floor plans, furniture, viewpoints, captions and instructions, all from a name."""

"""What a robot did in the field: its journal on disk, the same from a bag, and the audits in it."""

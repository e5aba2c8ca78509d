"""Reading files as people save them, and writing files and reports safely."""

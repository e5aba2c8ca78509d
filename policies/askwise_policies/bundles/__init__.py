"""A policy as a folder of models and a manifest: reading, running and checking one."""

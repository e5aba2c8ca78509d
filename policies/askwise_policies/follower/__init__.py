"""The reference instruction follower. Importing its modules needs torch; running its bundle does not."""

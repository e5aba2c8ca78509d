"""The worlds that come with Askwise."""

"""Policies that another process serves: Askwise's own protocol, and language models behind OpenAI's."""

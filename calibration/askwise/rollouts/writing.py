"""The writer lives in the client, which runs in a policy's own Python."""

from askwise_client.writer import RolloutWriter as RolloutWriter

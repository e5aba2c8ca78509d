"""What every node shares: QoS, parameters, diagnostics, clocks and conversions."""

"""The parts of `sfumato topics`."""

"""The messages of the wire protocol, generated from proto/."""

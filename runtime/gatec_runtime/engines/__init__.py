"""One part on one device: the `Engine` protocol, and an engine for each kind of device."""

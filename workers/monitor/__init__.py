"""The monitor: drift, the service's own troubles, and the messages about both."""

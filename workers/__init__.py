"""The loops (poll, evaluate, publish, monitor) and the offline harness. Internal."""

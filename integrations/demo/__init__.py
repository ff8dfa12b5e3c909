"""Generated traffic of a maintenance assistant, with faults in it for the demo to find."""

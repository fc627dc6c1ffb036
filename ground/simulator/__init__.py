"""A downlink through a simulated radio: scenarios, the channel and reports."""

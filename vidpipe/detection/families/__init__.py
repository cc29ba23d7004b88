"""One file for each kind of detector: how to recognise it, cut out its network, and read its outputs."""

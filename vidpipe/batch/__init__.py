"""`vidpipe batch`: an archive, worked through by processes that may be killed at any moment."""

"""What vidpipe needs of the operating system, each in one way. Nothing here knows of video.

`processes` starts child processes and carries their messages, and `threads` starts threads. `locks` has the locks
between threads. `files` writes a file whole or not at all, and `sorting` puts names in natural order. `host` says
what the machine offers, and `log` carries warnings. `path_locks` locks the names of files between processes.
`started` notes when the command began, `interrupts` handles Ctrl-C during start-up, and `exiting` ends it quickly.
`native` compiles Python to machine code, and loads it.

`backends` and `formats` are tables of names, which lie this low so that the settings can check a value against them.
"""

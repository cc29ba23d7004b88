"""The CPU back end, which `backend` offers to the rest of vidpipe.

A picture goes through `sampling` (to the network's size), `engine` (the network) and `boxes` (decoding and NMS).
The engine runs the network on one of `runtimes`, which `choosing` picks and `checking` holds to fp32's outputs.
`slots` binds those steps to one picture's arrays. `kernels` holds the compiled inner loops of `sampling` and `boxes`.
"""

"""`vidpipe batch`: an archive, worked through by processes that may be killed at any moment.

running.py is the batch itself. It gets its files from inputs.py, turns those that are left into tasks (tasks.py), and
hands them in groups to a pool: local.py on this machine, or cluster.py on Ray. For each device, a supervisor.py keeps
one worker.py process alive, and messages.py has what they report. The worker stores each file's boxes in a
checkpoint.py, from which finishing.py makes its outputs when finishers.py says. Beside a GPU, helpers.py does that in
further processes.

folder.py knows the output folder, and recipe.py the settings that it was made with. planning.py finds what is left to
do, with verifying.py. estimate.py is `--dry-run`, and clip_groups.py joins a folder's clips for `vidpipe replay`.
"""

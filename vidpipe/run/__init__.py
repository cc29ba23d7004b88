"""The run object: sources and settings in; results, events, outputs and a report out.

run.py is the object itself. The command, the Python API, a batch's worker, `eval` and the benchmarks all use it.
Its results come from one of two producers: detecting.py runs a model on what setup.py has opened, and replay.py
reads stored results. router.py takes them through each source's analytics to the outputs, and queueing.py hands
them to a caller that iterates. viewing.py is the window and the page, and report.py the account of it all.
open_outputs.py holds the files that each source (feeds.py) goes to, and destinations.py picks their names, so that
nothing is destroyed. reloading.py applies a changed settings file to a live run.
shards/ shares a large fleet out among processes.
cropping.py takes results through a crop model, and crop_choice.py picks its boxes.
diagnosis.py checks whether a run could work on this machine.
"""

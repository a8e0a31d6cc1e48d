import os

# Set on import, so that it also holds for fixtures of any scope and for child processes.
os.environ["CLEARFIT_OFFLINE"] = "1"

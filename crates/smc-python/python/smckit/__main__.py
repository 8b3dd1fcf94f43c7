import sys

from .command import run_command

sys.argv[0] = "smc"
run_command()

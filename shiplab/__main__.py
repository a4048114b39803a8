"""`python -m shiplab`."""

from shiplab.cli.main import main

main()

"""The command line: parse, call the API, print. Nothing here imports a numerical library before it must."""

"""The command line: flags in, one workflow call, text out."""

"""Read-only answers from the record, for the command line and the web page alike."""

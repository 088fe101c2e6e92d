"""The verbs that the command line, the API and the page share, and the answers that they read from the record."""

"""The verbs, and how they print. Each imports what it needs when it runs, so that `status` answers at once."""

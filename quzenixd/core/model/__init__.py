"""What a job, its record, an event and a decision are."""

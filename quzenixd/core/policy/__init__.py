"""Pure answers that the rules and the rest of the program share."""

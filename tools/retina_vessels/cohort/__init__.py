"""From the inputs that a user names to their results: listing, pairing, the table, and the stages of each job."""

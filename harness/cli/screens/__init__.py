"""What the commands print. A screen leads with the answer and ends with the next command."""

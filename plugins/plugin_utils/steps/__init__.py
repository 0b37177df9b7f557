"""What a plan is made of, with one file for each step."""

"""The public functions: each job from start to end."""

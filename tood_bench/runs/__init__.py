"""What every kind of run has: a plan, a folder with its lock and checkpoints, what is pending, and hardware."""

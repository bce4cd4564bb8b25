"""What is predicted: each task's targets, loss, metrics and intervals."""

"""What only RBF networks need: their start, their landmarks, and new classes."""

"""Networks, training data, the training loop and export."""

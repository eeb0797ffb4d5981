"""Networks, losses and training: the code that imports torch."""

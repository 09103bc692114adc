"""Training a network and its styles from photos and paintings."""

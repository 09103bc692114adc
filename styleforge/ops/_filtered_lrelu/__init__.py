"""StyleGAN3's filtered leaky ReLU."""

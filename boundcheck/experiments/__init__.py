"""Neural networks: the dimension of SGD's weights against generalization. Only training needs PyTorch."""

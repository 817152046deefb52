"""What kernel_tuning asks of the generator."""

"""The bind stage: the C++ and the Python of each kernel_op."""

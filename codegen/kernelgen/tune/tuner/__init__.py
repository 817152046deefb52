"""The tuner. It is packed with the program that runs the points, and needs only Python."""

"""What a module with ops runs on. Each such module has its own copy of this package."""

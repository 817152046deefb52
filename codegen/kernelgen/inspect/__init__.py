"""What a build's compiles cost. docs/formats.md gives the format."""

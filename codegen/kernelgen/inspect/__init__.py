"""What a build's compiles cost. docs/report.md gives the format."""

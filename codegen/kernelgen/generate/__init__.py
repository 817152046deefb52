"""The generate stage: from a template and its points to the source of a translation unit."""

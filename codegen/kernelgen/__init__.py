"""Renders kernel templates, dispatchers and manifests from finished points."""

"""The link stage: dispatchers and manifests, made from the points that a target links."""

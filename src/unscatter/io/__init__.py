"""Tables and images on disk."""

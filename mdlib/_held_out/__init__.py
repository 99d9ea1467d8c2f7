"""What the classifier learns from held-out rows: when to stop, and how sure it may be."""

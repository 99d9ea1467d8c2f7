"""The default for dense data: Euclidean steps on whitened rows, against cached rivals."""

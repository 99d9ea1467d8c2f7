"""The default for wide sparse data: sparse weights, and rivals from an inverted index."""

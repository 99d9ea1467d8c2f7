"""What any chapter uses: data sets, methods, sweeps, records, timing, style and the page."""

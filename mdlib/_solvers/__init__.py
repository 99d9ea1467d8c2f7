"""The solvers behind the classifier.

`training` chooses one of three, by the rules in `auto`, and drives it through `interface.Solver`:
`exact` takes the textbook's steps for any setup, and `whitened` and `sparse` are the defaults.
"""

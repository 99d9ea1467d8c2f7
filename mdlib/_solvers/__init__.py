"""The solvers"""

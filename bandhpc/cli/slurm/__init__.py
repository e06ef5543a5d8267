"""Batch jobs: their options, their script and their time limit."""

"""The tables and figures of both papers, made from batches of runs."""

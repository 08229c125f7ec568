"""The reference as a graph of nodes, each of which computes only the elements that are asked of it."""

"""Nodes whose code comes from an installed package. It runs in a host process, and this one makes its requests.

The host runs n8n-core's own engine on a workflow of one node and its sub-nodes, so contexts, pairing and the loop of an
agent are n8n's. A streamed answer reaches the package in pieces before it is committed, but its end only afterwards.
"""

"""Files to deploy Onceward with, and a script that runs the same cluster on one machine."""

"""Other projects' exports, turned into contracts and parameter files."""

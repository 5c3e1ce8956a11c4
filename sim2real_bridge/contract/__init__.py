"""What a policy expects and means, and what a robot allows."""

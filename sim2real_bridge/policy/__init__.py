"""One small interface for policies, and its backends."""

"""From a config and examples to a fitted classifier and its run folder."""

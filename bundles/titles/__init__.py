"""Session titles: the first words, then the model's choice, or the user's."""

"""What the model sees beside the conversation, and how a long one is shortened."""

"""Reading Hugging Face checkpoints into models made of our own blocks."""

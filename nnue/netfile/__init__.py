"""Integer nets: their files, their checkpoints and their exact evaluation."""

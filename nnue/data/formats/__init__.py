"""File formats for training data. Each decodes to `nnue.board.record.RECORD`."""

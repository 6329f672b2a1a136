.clue_count = 0,

"""What happens to a waiting packet: answers, edits, hand-overs and its deadline."""

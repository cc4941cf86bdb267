"""Getting our firmware onto boards, and checking that an installation works."""

"""Other people's tables, in and out. All guessing about files happens here."""

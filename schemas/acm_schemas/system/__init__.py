"""What every package needs of the operating system and of its own process."""

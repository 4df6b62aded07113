"""What distributions and bijectors share: declared, converted and validated arrays. Internal."""

"""A batch as one self-contained page. Whatever is data for it stays small for any number of cycles."""

"""What an opaque call does in the home folder: a short list is saved, and a little more is only looked at."""

"""What a call has destroyed that git cannot give back, or would destroy."""

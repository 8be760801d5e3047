"""Which files a call destroys that git cannot give back, and that its session did not make."""

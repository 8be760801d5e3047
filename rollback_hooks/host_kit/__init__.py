"""What any host is built from: ours, and a third party's."""

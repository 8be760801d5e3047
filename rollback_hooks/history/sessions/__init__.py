"""Follow each session, turn and call, in every root that it reaches."""

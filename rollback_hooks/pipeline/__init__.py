"""The one way from a hook's payload to its reply. The service, a lone process, `run` and the tests all take it."""

from rollback_hooks.cli import main

main()

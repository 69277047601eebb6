from coevo.commands.cli import main

main()

from beliefgate.cli import main

main()

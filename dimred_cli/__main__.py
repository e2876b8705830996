from dimred_cli.cli.main import main

main()

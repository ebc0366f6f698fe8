from sfumato.cli.app import main

main()

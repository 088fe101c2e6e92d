from quzenixd.cli.main import main

main()

from askwise_cli.main import main

main()

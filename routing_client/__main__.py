from routing_client.cli import main

main()

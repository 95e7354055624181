from brisknet.cli import main

main()

from photonas.cli import main

main()

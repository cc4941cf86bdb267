from qaknn.cli import main

main()

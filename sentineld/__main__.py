from sentineld.main import main

main()

from keydbpy.server.main import main

main()

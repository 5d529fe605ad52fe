from keydbpy.check.main import main

main()

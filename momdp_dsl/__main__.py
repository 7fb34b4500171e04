from momdp_dsl.cli import main

main()

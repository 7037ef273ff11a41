from acm_planner.cli import main

main()

from rp_dag.cli import main

main()

"""The `omp2ptx` command: its options, and the steps from source files to a program."""

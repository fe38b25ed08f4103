"""`python -m omp2ptx` is the `omp2ptx` command."""

from omp2ptx.driver.main import main

main()

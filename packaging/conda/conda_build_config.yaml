# For Open MPI, give conda-build --variants "{mpi: openmpi}".
mpi:
  - mpich
c_compiler_version:
  - 14

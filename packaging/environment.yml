# All that is needed to build and use mpyprof without root: see docs/installing.md.
name: mpyprof
channels:
  - conda-forge
dependencies:
  - python
  - mpi4py
  - numpy
  - mpich
  - hdf5=*=mpi_mpich_*
  - papi
  - libunwind
  - elfutils
  - isa-l
  - zlib
  - zstd
  - liblzma-devel
  - bzip2
  - c-compiler
  - make
  - pkg-config
  - autoconf
  - automake
  - libtool

{% set found = load_file_regex(load_file="../../configure.ac", regex_pattern="AC_INIT.*, .([0-9.]+)", from_recipe_dir=True) %}

package:
  name: mpyprof
  version: {{ found.group(1) }}

source:
  git_url: ../..

build:
  number: 0
  string: mpi_{{ mpi }}_{{ PKG_BUILDNUM }}
  skip: true  # [not linux]

requirements:
  build:
    - {{ compiler("c") }}
    - sysroot_{{ target_platform }} 2.28
    - autoconf
    - automake
    - libtool
    - make
    - pkg-config
    - python
  host:
    - {{ mpi }}
    - hdf5 1.14.* mpi_{{ mpi }}_*
    - papi
    - libunwind
    - elfutils
    - isa-l
  run:
    - __glibc >=2.28
    - {{ mpi }}
    - hdf5 * mpi_{{ mpi }}_*
    - {{ pin_compatible("papi", max_pin="x.x") }}
    - libunwind
    - elfutils

test:
  requires:
    - mpi4py
  source_files:
    - tests/programs/imbalance.py
  commands:
    - mpirun -np 2 mpyprof-run python tests/programs/imbalance.py
    - 'mpyprof-summary trace.h5 | grep "Most unbalanced: work"'
    - 'mpyprof-summary --json trace.h5 | grep "writer.: .parallel"'

about:
  summary: "A profiler for parallel Python: which line, on which rank, keeps the others waiting"
  license: BSD-3-Clause
  license_file: LICENSE

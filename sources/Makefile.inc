libpreload_la_SOURCES += %D%/process_changes.c %D%/late_imports.c %D%/process_exit.c %D%/table.c

include %D%/blas/Makefile.inc
include %D%/cuda/Makefile.inc
include %D%/files/Makefile.inc
include %D%/memory/Makefile.inc
include %D%/off_core/Makefile.inc
include %D%/sampler/Makefile.inc
include %D%/torch/Makefile.inc

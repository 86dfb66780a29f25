libpreload_la_SOURCES += %D%/table.c

include %D%/blas/Makefile.inc
include %D%/sampler/Makefile.inc

libreaders_la_SOURCES += %D%/balancing.c %D%/calling_lines.c %D%/path_pool.c %D%/target_shares.c
libreaders_la_SOURCES += %D%/changes.c %D%/factors.c %D%/predictions.c

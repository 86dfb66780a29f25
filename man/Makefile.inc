dist_man_MANS = man/mpyprof-run.1 man/mpyprof-summary.1 man/mpyprof-recover.1 man/mpyprof-top.1 \
	man/mpyprof-symbols.1 man/mpyprof-report.1 man/mpyprof-export.1 man/mpyprof-diff.1 \
	man/mpyprof-anonymize.1 man/mpyprof-merge.1

site_name: mpyprof
site_description: A profiler for parallel Python programs
site_dir: build/site
use_directory_urls: false

theme:
  name: readthedocs
  highlightjs: false # The highlighter would be loaded from the network.

plugins:
  - search

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start:
      - What mpyprof does: index.md
      - installing.md
      - first-profile.md
  - Tutorials:
      - tutorials/mpi-imbalance.md
      - tutorials/process-pool.md
      - tutorials/pytorch-job.md
      - tutorials/hung-job.md
  - Running:
      - batch-jobs.md
      - long-runs.md
      - recording.md
      - running-jobs.md
      - recovery.md
      - notebooks.md
  - Reading results:
      - summary.md
      - findings.md
      - what-if.md
      - waits.md
      - ledger.md
      - pools.md
      - threads.md
      - pytorch.md
      - files-and-memory.md
      - gpu.md
      - flops.md
      - report.md
      - comparing.md
      - exporting.md
  - Reference:
      - commands.md
      - settings.md
      - api.md
      - json.md
      - trace-format.md
      - supported-systems.md
      - limits.md
      - sharing.md
  - Help:
      - troubleshooting.md
      - other-tools.md
  - Internals:
      - architecture.md
      - internals/recording.md
      - internals/analysis.md
      - internals/trace-tables.md
      - internals/benchmarks.md
      - internals/contributing.md

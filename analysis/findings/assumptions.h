/*
 * This header says what a cure is assumed to achieve, where no trace can tell. The manual lists
 * these figures for users, and every candidate takes them from here.
 */
#pragma once

/* These hold for communication among ranks that each have a core. */
#define ASSUMED_MPI_CALL_S 2e-6
#define ASSUMED_NETWORK_BYTES_PER_S 5e9

/*
 * A line spends at most this long on making one call. A line that takes longer does other work too.
 */
#define ASSUMED_CALLING_S 2e-6
#define ASSUMED_MPI_IO_CALLING_S 1e-4
#define ASSUMED_LAUNCHING_S 50e-6

/*
 * These hold for files that are read or written in large pieces, and for the slowest parsing of
 * what is read.
 */
#define ASSUMED_FILE_BYTES_PER_S 5e8
#define ASSUMED_PARSING_BYTES_PER_S 2e7
#define ASSUMED_OPENING_S 1e-4

/* The first speed of pickling serves where no samples measure it. The second is its slowest. */
#define ASSUMED_PICKLING_BYTES_PER_S 2e9
#define ASSUMED_SLOWEST_PICKLING_BYTES_PER_S 1e8

/* A BLAS reaches this speed on one core. */
#define ASSUMED_FLOPS_PER_S 2e10

/* Copies between pinned memory and a GPU reach this speed over PCIe 4. */
#define ASSUMED_PINNED_BYTES_PER_S 25e9

/* The kernel gives a core for this long to one of the threads that want it. */
#define ASSUMED_TIME_SLICE_S 4e-3

/* Looks at each extension module as it is imported, for kernels and for callables to time. */
#ifndef MPYPROF_EXTENSIONS_H
#define MPYPROF_EXTENSIONS_H

/* Needs the GIL. Also looks at what is there already. */
void extensions_follow(void);

#endif

/* Looks at each extension module as it is imported, for kernels and for callables to time. */
#pragma once

/* Needs the GIL. Also looks at what is there already. */
void extensions_follow(void);

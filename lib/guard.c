#include "lib/guard.h"

THREAD_LOCAL struct guard guard;

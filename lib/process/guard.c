#include "lib/process/guard.h"

THREAD_LOCAL struct guard guard;

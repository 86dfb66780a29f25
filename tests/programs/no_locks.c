/*
 * This library is preloaded after mpyprof, and stands for a file system on which nothing can be
 * locked.
 */
#include <dlfcn.h>
#include <errno.h>

enum { SET_LOCK = 6, SET_LOCK_AND_WAIT = 7 };

int flock(int file, int operation)
{
    (void)file, (void)operation;
    errno = ENOLCK;
    return -1;
}

int fcntl(int file, int command, void *argument)
{
    if (command == SET_LOCK || command == SET_LOCK_AND_WAIT)
        return flock(file, 0);
    return ((int (*)(int, int, void *))dlsym(RTLD_NEXT, "fcntl"))(file, command, argument);
}

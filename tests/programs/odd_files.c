/*
 * This program uses files in awkward ways, and prints what came of each. It must print the same
 * under the preload.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHOW(call) \
    do { \
        errno = EDOM; \
        long result = (long)(call); \
        printf("%s: %ld, errno %d\n", #call, result, errno); \
    } while (0)

static char buffer[4096];
static int log_file;
static volatile sig_atomic_t handled;

static int create(const char *name)
{
    return open(name, O_RDWR | O_CREAT | O_TRUNC, 0640);
}

static void fail_and_fall_short(void)
{
    struct stat status;
    int file = create("short");
    const char *unreadable = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    SHOW(write(file, buffer, 10));
    SHOW(pread(file, buffer, 100, 3));
    SHOW(write(file, unreadable, 1));
    SHOW(open(unreadable, O_RDONLY));
    SHOW(stat("absent", &status));
    SHOW(stat("short", &status) + (status.st_mode & 0700));
    SHOW(read(-1, buffer, 1));
    SHOW(close(1 << 20));
    SHOW(fopen("absent/file", "r"));
    SHOW(close(file));
    SHOW(read(file, buffer, 1));
}

static void reuse_descriptors(void)
{
    int first = create("first");
    int copy = dup(first);
    int ends[2];
    SHOW(write(copy, buffer, 1));
    close(first);
    int second = create("second");
    SHOW(second == first);
    SHOW(write(second, buffer, 20));
    dup2(second, copy);
    SHOW(write(copy, buffer, 300));
    SHOW(fclose(fdopen(second, "w")));
    SHOW(pipe(ends));
    SHOW(write(ends[1], buffer, 4000) + read(ends[0], buffer, 4000));
}

static void use_other_forms(void)
{
    int from = create("from");
    int to = create("to\xff\n\x1b");
    struct iovec parts[] = {{buffer, 100}, {buffer, 200}};
    off_t offset = 0;
    SHOW(writev(from, parts, 2));
    SHOW(preadv(from, parts, 2, 0));
    SHOW(sendfile(to, from, &offset, 50));
    SHOW(copy_file_range(from, &offset, to, NULL, 7, 0));
    SHOW(mmap64(NULL, 300, PROT_READ, MAP_SHARED, from, 0) != MAP_FAILED);
    SHOW(fsync(from));
    FILE *stream = fopen("stream", "w+");
    for (int i = 0; i < 1000; i++)
        fprintf(stream, "%9d\n", i);
    rewind(stream);
    SHOW(fread(buffer, 1, sizeof buffer, stream));
    SHOW(fclose(stream));
    SHOW(rename("from", "renamed") + unlink("renamed"));
}

static void write_log(int signal)
{
    (void)signal;
    handled += (int)write(log_file, "x", 1) + close(open("short", O_RDONLY));
}

static void be_interrupted(void)
{
    log_file = create("log");
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = write_log}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    SHOW(mkfifo("fifo", 0600) + open("fifo", O_RDONLY) + unlink("fifo"));
    for (unsigned i = 0; handled < 1000; i++) {
        char name[32];
        snprintf(name, sizeof name, "busy%u", i % 500);
        close(create(name));
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    SHOW(lseek(log_file, 0, SEEK_END) == handled);
}

static void *write_forever(void *file)
{
    while (pwrite(*(int *)file, buffer, 1, 0) == 1)
        continue;
    return NULL;
}

static void be_cancelled(void)
{
    int file = create("cancelled");
    int count = 0;
    for (int i = 0; i < 50; i++) {
        pthread_t thread;
        void *result;
        pthread_create(&thread, NULL, write_forever, &file);
        usleep(i * 10);
        pthread_cancel(thread);
        pthread_join(thread, &result);
        count += result == PTHREAD_CANCELED;
    }
    SHOW(count);
}

static void share_memory_with_child(void)
{
    int file = create("parent");
    int status = -1;
    /* NOLINTBEGIN(clang-analyzer-*fork): as Python's subprocess does */
    if (vfork() == 0) {
        close(file);
        _exit((int)write(create("child"), buffer, 9));
    }
    /* NOLINTEND(clang-analyzer-*fork) */
    SHOW(wait(&status) > 0 ? WEXITSTATUS(status) : -1);
    SHOW(write(file, buffer, 5));
}

int main(int argc, char **argv)
{
    /* MPI's threads inherit the mask, so that the handler never runs on two threads at once. */
    sigset_t alarms;
    sigemptyset(&alarms);
    sigaddset(&alarms, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarms, NULL);
    MPI_Init(&argc, &argv);
    pthread_sigmask(SIG_UNBLOCK, &alarms, NULL);
    fail_and_fall_short();
    reuse_descriptors();
    use_other_forms();
    be_interrupted();
    be_cancelled();
    share_memory_with_child();
    return MPI_Finalize();
}

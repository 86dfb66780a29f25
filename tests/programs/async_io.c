/*
 * This program moves known numbers of bytes with POSIX's asynchronous calls, and learns of their
 * ends in each way.
 */
#include <aio.h>
#include <errno.h>
#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { MANY = 3000 };
static char buffer[1000];
static struct aiocb requests[MANY];
static volatile sig_atomic_t signalled;

static void check(int holds)
{
    if (!holds)
        abort();
}

static struct aiocb *prepare(int index, int file, size_t size_bytes)
{
    requests[index] = (struct aiocb){.aio_fildes = file,
                                     .aio_buf = buffer,
                                     .aio_nbytes = size_bytes,
                                     .aio_lio_opcode = LIO_WRITE,
                                     .aio_sigevent.sigev_notify = SIGEV_NONE};
    return &requests[index];
}

static ssize_t finish(struct aiocb *request)
{
    while (aio_error(request) == EINPROGRESS)
        aio_suspend((const struct aiocb *[]){NULL, request}, 2, NULL);
    return aio_return(request);
}

static int create(const char *name)
{
    return open(name, O_RDWR | O_CREAT | O_TRUNC, 0600);
}

static void fall_short_and_fail(void)
{
    int file = create("short");
    check(aio_write(prepare(0, file, 100)) == 0 && finish(requests) == 100);
    check(aio_read(prepare(0, file, 1000)) == 0 && finish(requests) == 100);
    check(aio_fsync(O_SYNC, prepare(0, file, 0)) == 0 && finish(requests) == 0);
    check(aio_fsync(-1, prepare(0, file, 0)) == -1 && errno == EINVAL);
    check(aio_write(prepare(0, open("short", O_RDONLY), 7)) == 0 && finish(requests) == -1);
}

static void use_lists(void)
{
    int file = create("listed");
    struct aiocb *list[] = {prepare(0, file, 1), NULL, prepare(1, file, 20), prepare(2, file, 300)};
    requests[2].aio_lio_opcode = LIO_NOP;
    check(lio_listio(LIO_WAIT, list, 4, NULL) == 0);
    requests[2].aio_lio_opcode = LIO_READ;
    check(lio_listio(LIO_NOWAIT, &list[3], 1, NULL) == 0 && finish(list[3]) == 20);
}

static void have_many_under_way(void)
{
    int file = create("many");
    for (int i = 0; i < MANY; i++)
        check(aio_write(prepare(i, file, 10)) == 0);
    for (int i = 0; i < MANY; i++)
        check(finish(&requests[i]) == 10);
}

static void on_end(int number)
{
    (void)number;
    signalled = (int)aio_return(requests);
}

static void hear_by_signal(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_end}, NULL);
    prepare(0, create("signalled"), 55)->aio_sigevent =
        (struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    check(aio_write(requests) == 0);
    while (!signalled)
        usleep(1000);
}

static void splice_through_pipe(void)
{
    int ends[2];
    check(pipe(ends) == 0);
    check(splice(open("listed", O_RDONLY), NULL, ends[1], NULL, 1000, 0) == 20);
    check(splice(ends[0], NULL, create("spliced"), NULL, 1000, 0) == 20);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    fall_short_and_fail();
    use_lists();
    have_many_under_way();
    hear_by_signal();
    splice_through_pipe();
    check(aio_write(prepare(0, create("never_asked"), 5)) == 0);
    return MPI_Finalize();
}

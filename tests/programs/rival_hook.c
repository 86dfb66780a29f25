/*
 * This library is another owner of the frame-evaluation hook, and does not pass calls on to the
 * earlier owner.
 */
#include <dlfcn.h>

typedef void *evaluator(void *, void *, int);

static evaluator *plain;
static long evaluated;

static void *evaluate(void *thread, void *frame, int throwing)
{
    evaluated++;
    return plain(thread, frame, throwing);
}

void take_hook(void)
{
    void *(*interpreter)(void) = (void *(*)(void))dlsym(RTLD_DEFAULT, "PyInterpreterState_Get");
    void (*set)(void *, evaluator *) =
        (void (*)(void *, evaluator *))dlsym(RTLD_DEFAULT, "_PyInterpreterState_SetEvalFrameFunc");
    plain = (evaluator *)dlsym(RTLD_DEFAULT, "_PyEval_EvalFrameDefault");
    set(interpreter(), evaluate);
}

long frames_evaluated(void)
{
    return evaluated;
}

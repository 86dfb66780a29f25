/*
 * This file has SIGTERM caught, for a checkpoint, once Python has read the handlers that the
 * process began with. Any sooner, signal.getsignal would give None for ours, which a program cannot
 * set again.
 */
#include "lib/job/checkpoint_client.h"
#include "pyhooks/hooks.h"

static py_object *(*execute)(py_object *module, py_object *builtin);

static py_object *signal_module(void)
{
    return py.PyDict_GetItemString(py.PyImport_GetModuleDict(), "_signal");
}

static py_object *execute_and_catch(py_object *module, py_object *builtin)
{
    static bool has_caught;
    py_object *result = execute(module, builtin);
    if (result && !has_caught && builtin == signal_module()) {
        has_caught = true;
        checkpoint_client_catch_termination();
    }
    return result;
}

void termination_follow(void)
{
    if (signal_module())
        checkpoint_client_catch_termination();
    else if (!execute)
        execute = (__typeof__(execute))cpython_replace_builtin("_imp", "exec_builtin",
                                                               (void *)execute_and_catch);
}

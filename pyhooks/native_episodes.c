/* This file lets the Python package begin and end episodes, for the cells of a notebook. */
#include "lib/job/episode_job.h"
#include "lib/settings/settings.h"
#include "pyhooks/attach.h"
#include "pyhooks/hooks.h"
#include "pyhooks/native_module.h"

static bool is_in_episode;

/*
 * Takes the spool's folder as bytes, the run's key, a title, and a list of the ids of the threads
 * to leave out. Returns None, or why nothing is recorded.
 */
PY_BUILTIN(native_begin_episode)
{
    enum { FOLDER, KEY, TITLE, THREADS, ARGUMENTS };
    if (count != ARGUMENTS || is_in_episode)
        return py.PyUnicode_DecodeFSDefault("an episode cannot begin now");
    const char *folder = py.PyBytes_AsString(arguments[FOLDER]);
    if (!folder)
        return NULL;
    const char *title = py.PyUnicode_AsUTF8(arguments[TITLE]);
    if (!title)
        return NULL;
    attach_prepare_episode();
    episode_job_prepare();
    for (ssize_t i = 0; i < py.PyList_Size(arguments[THREADS]); i++)
        tracks_leave_out((int)py.PyLong_AsLong(py.PyList_GetItem(arguments[THREADS], i)));
    is_in_episode = episode_job_begin(folder, (uint64_t)py.PyLong_AsLong(arguments[KEY]), title);
    if (!is_in_episode)
        return py.PyUnicode_DecodeFSDefault(settings.warnings);
    attach_begin_episode();
    return cpython_none();
}

/* Returns the number of ranks, which is 0 without MPI. */
PY_BUILTIN(native_end_episode)
{
    if (is_in_episode)
        episode_job_end();
    is_in_episode = false;
    return py.Py_BuildValue("i", spool ? spool->ranks : 0);
}

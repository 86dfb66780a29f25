/* This is the interpreter as a shared build has it: a small program, with CPython in a library. */
int Py_BytesMain(int argc, char **argv);

int main(int argc, char **argv)
{
    return Py_BytesMain(argc, argv);
}

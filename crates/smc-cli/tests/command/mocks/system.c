// For LD_PRELOAD: a file system without fsync, and control groups that a test has laid out.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

// MOCK_FOLDER_FSYNC and MOCK_FILE_FSYNC hold the number of the error to give.
int fsync(int file)
{
    struct stat status;
    fstat(file, &status);
    const char *error = getenv(S_ISDIR(status.st_mode) ? "MOCK_FOLDER_FSYNC" : "MOCK_FILE_FSYNC");
    if (!error)
        return 0;
    errno = atoi(error);
    return -1;
}

// The folder MOCK_ROOT holds `cgroup`, for the process's file in /proc, and `sys/fs/cgroup`.
int open64(const char *path, int flags, int mode)
{
    int (*real)(const char *, int, ...) = dlsym(RTLD_NEXT, "open64");
    const char *root = getenv("MOCK_ROOT");
    char mocked[4096];
    if (root && strncmp(path, "/sys/fs/cgroup", 14) == 0)
        snprintf(mocked, sizeof mocked, "%s%s", root, path);
    else if (root && strncmp(path, "/proc/", 6) == 0 && strcmp(strrchr(path, '/'), "/cgroup") == 0)
        snprintf(mocked, sizeof mocked, "%s/cgroup", root);
    else
        return real(path, flags, mode);
    return real(mocked, flags, mode);
}

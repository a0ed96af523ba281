/* Preloaded into aq: from the FAULT_AT'th call that changes a disk on, fails as FAULT says: kill, full or dead. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static int fails(int needs_space) {
    static int calls;
    const char *fault = getenv("FAULT");
    int at = atoi(getenv("FAULT_AT"));
    if (++calls < at) return 0;
    if (calls == at) REAL(mkdir)(getenv("FAULT_MARK"), 0700);
    if (!strcmp(fault, "kill")) raise(SIGKILL);
    int full = !strcmp(fault, "full");
    errno = full ? ENOSPC : EIO;
    return needs_space || !full;
}

ssize_t write(int fd, const void *bytes, size_t count) {
    struct stat file;
    if (fstat(fd, &file) || !S_ISREG(file.st_mode)) return REAL(write)(fd, bytes, count);
    /* A config is written in two parts, so that a fault can land within it. */
    return fails(1) ? -1 : REAL(write)(fd, bytes, count > 2 && !memcmp(bytes, "//", 2) ? count / 2 : count);
}

int fsync(int fd) { return fails(1) ? -1 : REAL(fsync)(fd); }
int mkdir(const char *path, mode_t mode) { return !access(path, F_OK) || !fails(1) ? REAL(mkdir)(path, mode) : -1; }
int unlink(const char *path) { return access(path, F_OK) || !fails(0) ? REAL(unlink)(path) : -1; }
int rename(const char *from, const char *to) { return fails(0) ? -1 : REAL(rename)(from, to); }

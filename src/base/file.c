#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "base/user.h"

void closep(const int *fd) {
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    errno = saved;
}

static int fail_to_read(char **error, const char *name) {
    int code = errno > 0 ? errno : EIO;
    if (code != EACCES)
        return fail(error, -code, "cannot read %s: %s", name, strerror(code));

    /* Root gets this from the daemon too, and can read the file very well. */
    CLEANUP_FREE char *user = user_name(geteuid());
    return fail(error, -code, "the user %s cannot read %s: %s", user, name, strerror(code));
}

int text_decode(const char *name, const void *bytes, size_t size, char **ret, char **error) {
    CLEANUP_BUFFER Buffer out = { 0 };
    CLEANUP_FREE char *converted = NULL;
    char *in = (char *)bytes;

    if (size >= 2 && (memcmp(in, "\xff\xfe", 2) == 0 || memcmp(in, "\xfe\xff", 2) == 0)) {
        iconv_t converter = iconv_open("UTF-8", "UTF-16");
        if ((intptr_t)converter == -1)
            return fail_to_read(error, name);
        size_t room = 2 * size;
        char *end = converted = xmalloc(room);
        iconv(converter, &in, &size, &end, &room);
        iconv_close(converter);
        if (size > 0)
            return fail(error, -EILSEQ, "%s: the UTF-16 text is damaged or cut short", name);
        in = converted;
        size = (size_t)(end - converted);
    }

    size_t line = 1;
    for (size_t i = 0, length; i < size; i += length) {
        uint32_t code;
        length = utf8_decode(in + i, size - i, &code);
        if (length == 0)
            return fail(error, -EILSEQ, "%s:%zu: this is not UTF-8 text; save the file as UTF-8", name, line);
        if (code == 0)
            return fail(error, -EILSEQ, "%s:%zu: there is a NUL byte; save the file as UTF-8 text", name, line);

        /* A byte-order mark can start any line of files that were joined. */
        bool is_mark = code == 0xfeff && (out.size == 0 || out.data[out.size - 1] == '\n');
        if (is_mark || (code == '\r' && i + 1 < size && in[i + 1] == '\n'))
            continue;
        line += code == '\r' || code == '\n';
        buffer_add(&out, code == '\r' ? "\n" : in + i, length);
    }
    *ret = buffer_take(&out);
    return 0;
}

int file_read_descriptor(int fd, const char *name, size_t limit, char **ret, char **error) {
    CLEANUP_BUFFER Buffer raw = { 0 };
    for (;;) {
        char chunk[16384];
        ssize_t size = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk));
        if (size < 0)
            return fail_to_read(error, name);
        if (size == 0)
            return text_decode(name, raw.data, raw.size, ret, error);
        if ((size_t)size > limit - raw.size)
            return fail(error, -EFBIG, "%s is larger than the limit of %zu bytes", name, limit);
        buffer_add(&raw, chunk, (size_t)size);
    }
}

int file_read_text(const char *path, size_t limit, char **ret, char **error) {
    /* O_NONBLOCK only for the open, which would wait for ever on a FIFO that nobody writes to. */
    CLEANUP_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0 || fcntl(fd, F_SETFL, 0) < 0)
        return fail_to_read(error, path);
    return file_read_descriptor(fd, path, limit, ret, error);
}

int file_in_memory(const char *text) {
    int fd = memfd_create("reapd", MFD_CLOEXEC);
    if (fd < 0)
        return -errno;
    if (pwrite(fd, text, strlen(text), 0) != (ssize_t)strlen(text)) {
        close(fd);
        return -ENOSPC;
    }
    return fd;
}

int make_directory(const char *path, mode_t mode) {
    if (mkdir(path, mode) < 0)
        return errno == EEXIST ? 0 : -errno;
    return chmod(path, mode) < 0 ? -errno : 0;
}

int make_parents(const char *path) {
    int r = 0;
    for (const char *slash = path; r >= 0 && *slash && (slash = strchr(slash + 1, '/')) && !consists_of(slash, "/");) {
        CLEANUP_FREE char *parent = xstrndup(path, (size_t)(slash - path));
        if (access(parent, F_OK) < 0)
            r = make_directory(parent, 0755);
    }
    return r;
}

char *path_beside(const char *file, const char *path) {
    const char *slash = strrchr(file, '/');
    if (*path == '/' || !slash)
        return xstrdup(path);
    return xasprintf("%.*s/%s", (int)(slash - file), file, path);
}

char *path_absolute(const char *path) {
    CLEANUP_FREE char *directory = *path == '/' ? NULL : getcwd(NULL, 0);
    return directory ? xasprintf("%s/%s", streq(directory, "/") ? "" : directory, path) : xstrdup(path);
}

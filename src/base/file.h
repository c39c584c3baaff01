/* file.h: whole files. An error names the file and the cause. */
#pragma once

#include <sys/types.h>

#include "base/memory.h"

/* Gives UTF-8 with \n line ends, whatever the editor wrote: CRLF, a byte-order mark, UTF-16. Refuses NUL bytes. */
int file_read_text(const char *path, size_t limit, char **ret, char **error);
/* The same for bytes that are in memory. NAME is for the error. */
int text_decode(const char *name, const void *bytes, size_t size, char **ret, char **error);
/* Replaces PATH in one step, durably. */
int file_write(const char *path, const void *bytes, size_t size, mode_t mode, char **error);
/* PATH as seen from the directory that holds FILE. */
char *path_beside(const char *file, const char *path);
/* PATH as seen from the current directory. Links are not resolved. */
char *path_absolute(const char *path);

void closep(const int *fd);
#define CLEANUP_CLOSE CLEANUP(closep)

/* log.h: to the journal under systemd, otherwise to standard error. Control characters are always spelled out. */
#pragma once

#include <syslog.h>

#include "base/memory.h"

typedef enum LogFormat {
    LOG_FORMAT_AUTO, /* the journal if standard error is connected to it, else text */
    LOG_FORMAT_TEXT,
    LOG_FORMAT_JSON,    /* one object a line: time, level, message, and the journal's fields under their own names */
    LOG_FORMAT_JOURNAL, /* the journal if there is one, else nowhere; for a program whose output is not a log */
} LogFormat;

typedef struct LogField {
    const char *name, *value; /* a NULL value is left out */
} LogField;

const char *log_level_name(unsigned level); /* NULL for one that cannot be set */
void log_setup(int level, LogFormat format);
void log_fields(int level, const char *message, const LogField *fields, size_t n_fields);
/* CLUSTER may be NULL. Otherwise it starts the message, and is the field REAPD_CLUSTER. */
void log_about(int level, const char *cluster, const char *format, ...) PRINTF(3, 4);

#define log_error(...) log_about(LOG_ERR, NULL, __VA_ARGS__)
#define log_warning(...) log_about(LOG_WARNING, NULL, __VA_ARGS__)
#define log_info(...) log_about(LOG_INFO, NULL, __VA_ARGS__)

/* wire.h: just enough of protobuf's wire format to find the parts of a Kubernetes reply. No I/O. */
#pragma once

#include "base/memory.h"

#define WIRE_MAGIC "k8s"
#define WIRE_MAGIC_SIZE 4 /* with the NUL */

enum {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_DELIMITED = 2,
    WIRE_FIXED32 = 5
};

typedef struct Bytes {
    const uint8_t *data;
    size_t size;
} Bytes;

typedef struct WireField {
    uint64_t number;
    bool delimited;
    uint64_t integer;
    size_t head; /* the bytes before its content */
    size_t size; /* of its content, which need not have arrived */
} WireField;

/* 1, or 0 if more input is needed, or -EBADMSG. */
int wire_field(Bytes input, WireField *ret);

/* These read a whole message. What is absent or damaged is empty, or 0. */
bool wire_valid(Bytes message);
Bytes wire_bytes(Bytes message, uint64_t number);
uint64_t wire_integer(Bytes message, uint64_t number);
char *wire_text(Bytes message, uint64_t number); /* NULL if empty */

/* Opens the magic number and envelope around an object. */
int wire_unwrap(Bytes body, Bytes *ret_kind, Bytes *ret_object);

static inline Bytes bytes_from(Bytes bytes, size_t offset) {
    return (Bytes){ bytes.data + offset, bytes.size - offset };
}

/* Takes the first field off MESSAGE. False at its end, or if what is left of it is damaged. */
static inline bool wire_next(Bytes *message, WireField *field, Bytes *content) {
    /* Most fields are short texts or messages with a low number, whose head is two bytes. */
    const uint8_t *head = message->data;
    if (message->size >= 2 && head[0] >= 8 && (head[0] & 0x87) == WIRE_DELIMITED && head[1] < 0x80)
        *field = (WireField){ .number = head[0] >> 3, .delimited = true, .head = 2, .size = head[1] };
    else if (message->size == 0 || wire_field(*message, field) <= 0)
        return false;
    if (field->size > message->size - field->head)
        return false;
    *content = (Bytes){ message->data + field->head, field->size };
    *message = bytes_from(*message, field->head + field->size);
    return true;
}

bool bytes_are(Bytes bytes, const char *text);

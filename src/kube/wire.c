#include "kube/wire.h"

#include <errno.h>

#include "base/text.h"

#define VARINT_LIMIT 10

static int read_varint(Bytes input, size_t *offset, uint64_t *ret) {
    uint64_t value = 0;
    for (unsigned i = 0; i < VARINT_LIMIT; i++) {
        if (*offset >= input.size)
            return 0;
        uint8_t byte = input.data[(*offset)++];
        value |= (uint64_t)(byte & 0x7f) << (7 * i);
        if (byte < 0x80) {
            *ret = value;
            return 1;
        }
    }
    return -EBADMSG;
}

int wire_field(Bytes input, WireField *ret) {
    WireField field = { 0 };
    uint64_t tag = 0;
    int r = read_varint(input, &field.head, &tag);
    if (r <= 0)
        return r;
    field.number = tag >> 3;
    uint64_t type = tag & 7;

    if (type == WIRE_FIXED64 || type == WIRE_FIXED32)
        field.size = type == WIRE_FIXED64 ? 8 : 4;
    else if (type != WIRE_VARINT && type != WIRE_DELIMITED)
        return -EBADMSG;
    else {
        r = read_varint(input, &field.head, &field.integer);
        if (r <= 0)
            return r;
    }
    field.delimited = type == WIRE_DELIMITED;
    if (field.number == 0 || (field.delimited && field.integer > INT32_MAX))
        return -EBADMSG;
    if (field.delimited)
        field.size = (size_t)field.integer;
    *ret = field;
    return 1;
}

bool wire_valid(Bytes message) {
    WireField field;
    Bytes content;
    while (wire_next(&message, &field, &content))
        continue;
    return message.size == 0;
}

Bytes wire_bytes(Bytes message, uint64_t number) {
    WireField field;
    Bytes content;
    while (wire_next(&message, &field, &content))
        if (field.number == number && field.delimited)
            return content;
    return (Bytes){ (const uint8_t *)"", 0 };
}

uint64_t wire_integer(Bytes message, uint64_t number) {
    WireField field;
    Bytes content;
    while (wire_next(&message, &field, &content))
        if (field.number == number && !field.delimited)
            return field.integer;
    return 0;
}

char *wire_text(Bytes message, uint64_t number) {
    Bytes text = wire_bytes(message, number);
    return text.size > 0 ? xstrndup((const char *)text.data, text.size) : NULL;
}

int wire_unwrap(Bytes body, Bytes *ret_kind, Bytes *ret_object) {
    if (body.size < WIRE_MAGIC_SIZE || memcmp(body.data, WIRE_MAGIC, WIRE_MAGIC_SIZE) != 0)
        return -EBADMSG;
    Bytes envelope = bytes_from(body, WIRE_MAGIC_SIZE);
    if (!wire_valid(envelope))
        return -EBADMSG;
    *ret_kind = wire_bytes(wire_bytes(envelope, 1), 2);
    *ret_object = wire_bytes(envelope, 2);
    return 0;
}

bool bytes_are(Bytes bytes, const char *text) {
    return bytes.size == strlen(text) && memcmp(bytes.data, text, bytes.size) == 0;
}

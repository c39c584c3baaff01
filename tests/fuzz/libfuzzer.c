/* libFuzzer's entry. $FUZZ_TARGET names the target. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const Target *target = targets;
    while (target->name && !streq(target->name, getenv("FUZZ_TARGET")))
        target++;
    REQUIRE(target->name);
    target_run(target, data, size);
    return 0;
}

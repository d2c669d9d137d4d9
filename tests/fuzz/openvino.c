/* Fuzzes OpenVINO's IR. An input is the .xml, a NUL, and the .bin. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t n_bytes)
{
    size_t n_xml_bytes = strnlen((const char *)bytes, n_bytes);
    size_t bin_at = MIN(n_xml_bytes + 1, n_bytes);
    g_autofree char *path = fuzz_write("model.xml", bytes, n_xml_bytes);

    g_free(fuzz_write("model.bin", bytes + bin_at, n_bytes - bin_at));
    fuzz_exercise_file(path);
    return 0;
}

/* Fuzzes OpenVINO's IR. An input is the .xml, a NUL, and the .bin. */
#include "mutate.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t n_bytes)
{
    size_t n_xml_bytes = strnlen((const char *)bytes, n_bytes);
    size_t bin_at = MIN(n_xml_bytes + 1, n_bytes);
    g_autofree char *path = fuzz_write("model.xml", bytes, n_xml_bytes);

    g_free(fuzz_write("model.bin", bytes + bin_at, n_bytes - bin_at));
    fuzz_vary(n_bytes);
    fuzz_exercise_file(path);
    return 0;
}

void fuzz_mutate(GRand *random, GString *input, const GString *donor)
{
    size_t n_xml_bytes = strlen(input->str), bin_at = MIN(n_xml_bytes + 1, input->len);
    g_autoptr(GString) bin = g_string_new_len(input->str + bin_at, (gssize)(input->len - bin_at));
    g_autoptr(GString) donor_xml = g_string_new(donor->str);

    g_string_truncate(input, n_xml_bytes);
    if (bin->len > 0 && one_in(random, 4))
        mutate_words(random, bin, bin);
    else
        mutate_text(random, input, donor_xml);
    g_string_append_len(g_string_append_c(input, 0), bin->str, (gssize)bin->len);
}

/* Fuzzes packages. An input is a zip, or else the MANIFEST of a folder that has a few models. */
#include "mutate.h"

static char *folder_with_models(void)
{
    g_autofree char *seeds = fuzz_seed_path("package_models");
    g_autoptr(GDir) dir = g_dir_open(seeds, 0, NULL);
    g_autofree char *last = NULL;

    for (const char *name; (name = g_dir_read_name(dir));) {
        g_autofree char *path = g_build_filename(seeds, name, NULL);
        g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);

        g_free(last);
        last = fuzz_write(name, g_mapped_file_get_contents(file), g_mapped_file_get_length(file));
    }
    return g_path_get_dirname(last);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t n_bytes)
{
    static char *folder;
    bool is_zip = n_bytes > 0 && bytes[0] == 'P';
    g_autofree char *path = fuzz_write(is_zip ? "all.zip" : "metadata/MANIFEST", bytes, n_bytes);

    if (!folder)
        folder = folder_with_models();
    fuzz_vary(n_bytes);
    fuzz_exercise_file(is_zip ? path : folder);
    return 0;
}

void fuzz_mutate(GRand *random, GString *input, const GString *donor)
{
    (input->str[0] == 'P' ? mutate_words : mutate_text)(random, input, donor);
}

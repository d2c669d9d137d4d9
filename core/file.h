/* The bytes of a file that the host or a model names. */
#pragma once

#include "memory.h"

typedef struct {
    TenonOwner *owner; /* the caller's to let go of; NULL for a folder */
    size_t n_bytes;
} File;

typedef enum {
    FILE_COPIES = 1 << 0,     /* reads it into memory, and does not map it */
    FILE_TAKES_PIPE = 1 << 1, /* which may keep the caller waiting */
} FileFlags;

/* Fails with FILE_NOT_FOUND, FILE_ERROR or OUT_OF_MEMORY. */
TenonStatus file_read(const char *path, FileFlags flags, File *out_file);

/* The path without links, to be freed. Fails with FILE_NOT_FOUND or FILE_ERROR. */
TenonStatus file_resolve(const char *path, char **out_real_path);

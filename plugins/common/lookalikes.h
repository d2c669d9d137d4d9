/* The files that people give in place of a model, its weights or an input. */
#pragma once

#include <tenon/plugin.h>

#define FROM_TENSORFLOW "convert its folder with tf2onnx or tf.lite.TFLiteConverter"

typedef struct {
    const char *what;   /* "a GGUF file" */
    const char *remedy; /* for one who wanted a model */
    bool is_failed_download;
} Lookalike;

/* What the bytes are, by their look alone; or NULL. Ask once they have been refused. */
const Lookalike *lookalike_find(const void *bytes, size_t n_bytes);

/* Fails with UNKNOWN_FORMAT if @model is one; else declines. */
TenonStatus lookalike_refuse(const TenonSource *model);

/* Fails with UNKNOWN_FORMAT if @file, which a model names, is what a failed download leaves. */
TenonStatus download_check(const TenonSource *file);

/* tenon_source_open() and download_check(), for a file of weights, which may hold any other bytes.
 */
TenonStatus weights_file_open(TenonSource *model, const char *name, TenonSource **out_file);
